"""What floats in rendered objects, and is therefore locked as they are deployed: our nodes' images and AMIs.

Offline, an object keeps its tag or `latest`.
"""

import re
from copy import deepcopy
from typing import Any

from osdc_config import Runner

from .. import names
from ..kube import Manifest
from .live import LiveValues, Unknown

# The `tools_image` of the runners that `init` and `new runner` write.
TOOLS_IMAGE = "ghcr.io/catthehacker/ubuntu:gh-24.04"
# They run with power over every runner node, or every job runs in them or mounts them.
LOCKED_IMAGES = (
    names.AMAZON_LINUX_IMAGE,
    names.ALPINE_IMAGE,
    names.STATIC_SHELL_IMAGE,
    names.CNI_PLUGINS_IMAGE,
    TOOLS_IMAGE,
)
LATEST_AMI = "al2023@latest"
_EKS_AMIS = re.compile(r"amazon-eks-node-al2023-\w+-\w+-[\d.]+-\*")


def with_locks(item: Manifest, live: LiveValues, eks_version: str) -> Manifest:
    """Return the object with a digest for each of our images, or with a release for EKS's AMI."""
    if item["kind"] not in ("DaemonSet", "Deployment", "EC2NodeClass"):
        return item
    item = deepcopy(item)
    spec = item.get("spec") or {}
    pod = (spec.get("template") or {}).get("spec") or {}
    for container in _maps_in(pod, "initContainers") + _maps_in(pod, "containers"):
        if container.get("image") in LOCKED_IMAGES:
            container["image"] = _with_digest(container["image"], live)
    for term in _maps_in(spec, "amiSelectorTerms"):
        if term.get("alias") == LATEST_AMI:
            # Karpenter takes each variant of one release.
            release = live.locked("ami", f"amazon-eks-node-al2023-x86_64-standard-{eks_version}-*")
            term["alias"] = LATEST_AMI if isinstance(release, Unknown) else f"al2023@{release}"
        elif _EKS_AMIS.fullmatch(str(term.get("name"))):
            release = live.locked("ami", term["name"])
            term["name"] = term["name"] if isinstance(release, Unknown) else term["name"].replace("*", release)
    return item


def with_locked_tools(runner: Runner, live: LiveValues) -> Runner:
    """Return the runner with a digest for its `tools_image`, if that is ours."""
    if runner.tools_image != TOOLS_IMAGE or runner.has_job_pod:
        return runner
    return runner.model_copy(update={"tools_image": _with_digest(TOOLS_IMAGE, live)})


def _with_digest(image: str, live: LiveValues) -> str:
    digest = live.locked("image", image)
    return image if isinstance(digest, Unknown) else f"{image}@{digest}"


def _maps_in(parent: Manifest, key: str) -> list[dict[str, Any]]:
    # A malformed object is left for the rules to report.
    listed = parent.get(key)
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def is_locked_form(floating: str, text: str) -> bool:
    """Tell whether `with_locks` could have made `text` of a field that was `floating`."""
    if floating in LOCKED_IMAGES:
        return text.startswith(f"{floating}@sha256:")
    if floating == LATEST_AMI:
        return text.startswith("al2023@")
    return bool(_EKS_AMIS.fullmatch(floating)) and text.startswith(floating.removesuffix("*"))
