"""Everything that the compactor asks of the API server."""

import json
import logging
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from kubernetes import client, config

from .model import Memory, Snapshot
from .reading import RESERVED, Object, snapshot
from .settings import Settings

log = logging.getLogger(__name__)

_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
# Marks a node whose do-not-disrupt was someone else's, and so is not ours to remove.
_FOUND_UNDISRUPTABLE = "node-compactor.osdc.io/kept-do-not-disrupt"
_MEMORY_NAME, _NAMESPACE, _MEMORY_FORMAT = "node-compactor-memory", "kube-system", 1
_ATTEMPTS = 5

Patch = dict[str, Any]


class TaintsIncomplete(Exception):
    """An instance-type label without that taint: writing such a list back could send pods to wrong hardware."""


def _call(operation: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Plain JSON: building the client's models takes seconds for a large cluster."""
    response = operation(*arguments, _preload_content=False, _request_timeout=(10, 60), **options)
    if response.status >= 300:
        raise client.ApiException(response.status, response.data[:300].decode(errors="replace"))
    return json.loads(response.data)


def _pages(operation: Callable[..., Any], **options: Any) -> Iterator[Object]:
    token = None
    while True:
        page = _call(operation, limit=1000, _continue=token, **options)
        yield from page["items"]
        if not (token := page["metadata"].get("continue")):
            return


class Cluster:
    """Make a new one after a 401, to pick up a rotated token."""

    def __init__(self, settings: Settings) -> None:
        if os.environ.get("KUBECONFIG"):
            config.load_kube_config(os.environ["KUBECONFIG"])
        else:
            config.load_incluster_config()
        self._core, self._custom, self._settings = client.CoreV1Api(), client.CustomObjectsApi(), settings

    def snapshot(self) -> Snapshot:
        """Empty while there is no managed NodePool, or not even the kind."""
        list_pools = partial(self._custom.list_cluster_custom_object, "karpenter.sh", "v1", "nodepools")
        try:
            pools = {
                pool["metadata"]["name"]
                for pool in _pages(list_pools, label_selector=f"{self._settings.nodepool_label}=true")
            }
        except client.ApiException as error:
            if error.status != 404:
                raise
            pools = set()
        if not pools:
            return Snapshot([])
        namespaces = _pages(self._core.list_namespace, field_selector="status.phase=Terminating")
        terminating = {namespace["metadata"]["name"] for namespace in namespaces}
        pods = _pages(self._core.list_pod_for_all_namespaces)
        return snapshot(pools, _pages(self._core.list_node), pods, terminating, self._settings.taint_key)

    def marked_nodes(self) -> tuple[list[str], list[str]]:
        """All nodes with our taint, and all with our reservation, whether or not they are still managed."""
        tainted, reserved = [], []
        for node in _pages(self._core.list_node):
            if any(taint["key"] == self._settings.taint_key for taint in node["spec"].get("taints", ())):
                tainted.append(node["metadata"]["name"])
            if RESERVED in node["metadata"].get("annotations", {}):
                reserved.append(node["metadata"]["name"])
        return tainted, reserved

    def set_taint(self, name: str, wanted: bool) -> None:
        def patch(node: Object) -> Patch | None:
            taints, key = node["spec"].get("taints", []), self._settings.taint_key
            others = [taint for taint in taints if taint["key"] != key]
            if (others != taints) == wanted:
                return None
            if "instance-type" in node["metadata"].get("labels", {}) and all(
                each["key"] != "instance-type" for each in others
            ):
                raise TaintsIncomplete(name)
            ours = [{"key": key, "value": "true", "effect": "NoSchedule"}] if wanted else []
            return {"metadata": {}, "spec": {"taints": others + ours}}

        self._update(name, patch)

    def set_reserved(self, name: str, wanted: bool) -> None:
        def patch(node: Object) -> Patch | None:
            present = node["metadata"].get("annotations", {})
            if (RESERVED in present) == wanted:
                return None
            if wanted:
                keys = RESERVED, _FOUND_UNDISRUPTABLE if _DO_NOT_DISRUPT in present else _DO_NOT_DISRUPT
            else:
                keys = RESERVED, _FOUND_UNDISRUPTABLE if _FOUND_UNDISRUPTABLE in present else _DO_NOT_DISRUPT
            return {"metadata": {"annotations": dict.fromkeys(keys, "true" if wanted else None)}}

        self._update(name, patch)

    def _update(self, name: str, make_patch: Callable[[Object], Patch | None]) -> None:
        """A patch replaces the whole list of taints, so it holds only if the node is as it was just read."""
        for remaining in reversed(range(_ATTEMPTS)):
            try:
                node = _call(self._core.read_node, name)
                if patch := make_patch(node):
                    patch["metadata"]["resourceVersion"] = node["metadata"]["resourceVersion"]
                    _call(self._core.patch_node, name, patch, _content_type="application/merge-patch+json")
                return
            except (client.ApiException, TaintsIncomplete) as error:
                status = getattr(error, "status", None)
                if status == 404:
                    return
                if not remaining or status not in (None, 409):
                    raise
                time.sleep(0.1 if status else 0.5)

    def load_memory(self) -> Memory:
        """What the last process knew. Without it, damping starts afresh, which is safe."""
        try:
            stored = json.loads(
                _call(self._core.read_namespaced_config_map, _MEMORY_NAME, _NAMESPACE)["data"]["memory.json"]
            )
            return (
                Memory(stored["peaks"], stored["bursts"], stored["tainted"])
                if stored["version"] == _MEMORY_FORMAT
                else Memory()
            )
        except (client.ApiException, ValueError, KeyError) as error:
            log.info("starting without memory of earlier cycles: %s", str(error).splitlines()[0])
            return Memory()

    def save_memory(self, memory: Memory) -> None:
        data = {"memory.json": json.dumps({"version": _MEMORY_FORMAT, **asdict(memory)})}
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": _MEMORY_NAME}, "data": data}
        options = {"field_manager": "node-compactor", "force": True, "_content_type": "application/apply-patch+yaml"}
        _call(self._core.patch_namespaced_config_map, _MEMORY_NAME, _NAMESPACE, body, **options)
