"""One pass over the image cache, through crictl."""

import json
import logging
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

log = logging.getLogger(__name__)


@dataclass
class Sweep:
    """The cache as the pass left it."""

    size: int
    count: int
    evicted: list[int] = field(default_factory=list)
    failures: int = 0


def crictl(*arguments: str) -> str:
    # Its own default of two seconds is too short to delete a large image.
    command = ["crictl", "--timeout=110s", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


def _in_use() -> set[str]:
    """Every name by which an existing container refers to its image. The runtime would not refuse to remove these."""
    names = set()
    for container in json.loads(crictl("ps", "--all", "--output=json"))["containers"]:
        names |= {container.get("imageRef"), container.get("imageId"), container.get("image", {}).get("image")}
    return names


def _removable(images: Iterable[dict[str, Any]], in_use: set[str]) -> list[dict[str, Any]]:
    """Largest first."""

    def is_free(image: dict[str, Any]) -> bool:
        names = image["id"], *image.get("repoTags", ()), *image.get("repoDigests", ())
        return not image.get("pinned") and in_use.isdisjoint(names)

    return sorted(filter(is_free, images), key=lambda image: -int(image["size"]))


def sweep(limit: int, target: int) -> Sweep:
    """Above `limit` bytes, remove images until `target` is really met; a failed pick is replaced by the next."""
    images = json.loads(crictl("images", "--output=json"))["images"]
    result = Sweep(sum(int(image["size"]) for image in images), len(images))
    for image in _removable(images, _in_use()) if result.size > limit else ():
        if result.size <= target:
            break
        try:
            crictl("rmi", image["id"])
        except subprocess.SubprocessError as error:
            log.warning("cannot remove %s: %s", image["id"], getattr(error, "stderr", None) or error)
            result.failures += 1
            continue
        log.info("removed %s, %s bytes", ", ".join(image.get("repoTags") or [image["id"]]), image["size"])
        result.evicted.append(int(image["size"]))
        result.size -= int(image["size"])
        result.count -= 1
    return result
