"""Which cached repositories are corrupt. Nothing here reads a clock, a cluster or Harbor."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

# Many repositories failing at once is an outage, and emptying the cache would add upstream rate limits to it.
MOST_PURGES = 5
# A purge drops every tag. If one did not help, another straight away will not either.
COOLDOWN = timedelta(minutes=30)

# containerd's words for content that differs from its descriptor, or that a manifest names and the registry lacks.
_CORRUPTION = re.compile(
    r"failed size validation|unexpected (commit|content) (digest|size)"
    r"|failed to copy: .*(could not fetch content descriptor|content at) .*not found"
)
# These cut a download short, which then fails the same validation.
_OTHER_CAUSE = re.compile(r"no space left|disk quota exceeded|connection reset|i/o timeout|context canceled")
# The distribution specification's grammar. Anything else, such as `..`, must not reach a URL.
_PATH_PART = re.compile(r"[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*")


class Repository(NamedTuple):
    project: str
    path: str

    def __str__(self) -> str:
        return f"{self.project}/{self.path}"


def is_corruption(message: str) -> bool:
    return bool(_CORRUPTION.search(message)) and not _OTHER_CAUSE.search(message)


def cached_as(image: str, projects: Mapping[str, str]) -> Repository | None:
    """None for an image of a registry that Harbor does not cache."""
    parts = re.sub(r":[^/]*$", "", image.partition("@")[0]).split("/")
    has_registry = len(parts) > 1 and (parts[0] == "localhost" or re.search("[.:]", parts[0]))
    registry = parts.pop(0) if has_registry else "docker.io"
    if registry in ("docker.io", "index.docker.io"):
        registry, parts = "docker.io", parts if len(parts) > 1 else ["library", *parts]
    if registry not in projects or not all(map(_PATH_PART.fullmatch, parts)):
        return None
    return Repository(projects[registry], "/".join(parts))


def _corrupt_images(pod: Mapping[str, Any]) -> Iterator[str]:
    status = pod.get("status", {})
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        waiting = container.get("state", {}).get("waiting", {})
        if waiting.get("reason") in ("ImagePullBackOff", "ErrImagePull") and is_corruption(waiting.get("message", "")):
            yield container["image"]


def suspects(
    pods: Iterable[Mapping[str, Any]], projects: Mapping[str, str], created_by: datetime
) -> list[tuple[Repository, int]]:
    """Each with the number of pods that it holds up, most first. Pods newer than `created_by` may yet recover."""
    held_up: Counter[Repository] = Counter()
    for pod in pods:
        if datetime.fromisoformat(pod["metadata"]["creationTimestamp"]) <= created_by:
            held_up.update(filter(None, {cached_as(image, projects) for image in _corrupt_images(pod)}))
    return sorted(held_up.items(), key=lambda entry: (-entry[1], entry[0]))
