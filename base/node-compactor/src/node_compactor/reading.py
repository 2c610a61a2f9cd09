"""Kubernetes objects to a snapshot."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from kubernetes.utils import parse_quantity

from .model import Constraints, Node, PendingPod, Requirement, Size, Snapshot, Taint, Toleration

RESERVED = "node-compactor.osdc.io/capacity-reserved"
_POOL_LABEL, _FLEET_LABEL = "karpenter.sh/nodepool", "node-fleet"
_LEAVING = "karpenter.sh/disrupted"
_NODE_NAME = "metadata.name"
_WAITS_FOR_VOLUME = re.compile(r"persistentvolumeclaim|\bunbound\b", re.IGNORECASE)

Object = Mapping[str, Any]


@lru_cache(maxsize=4096)
def _amount(quantity: str, scale: int = 1) -> int:
    return math.ceil(Decimal(parse_quantity(quantity)) * scale)


def _size(resources: Object) -> Size:
    gpu, cpu, memory = (resources.get(name, "0") for name in ("nvidia.com/gpu", "cpu", "memory"))
    return Size(_amount(gpu), _amount(cpu, 1000), _amount(memory))


def _time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def request(spec: Object) -> Size:
    """As the scheduler counts: sidecars add up, an init container runs beside earlier ones, overhead is extra."""
    sidecars = at_start = Size()
    for container in spec.get("initContainers", ()):
        with_sidecars = Size.total((sidecars, _size(container.get("resources", {}).get("requests", {}))))
        at_start = Size(*map(max, at_start, with_sidecars))
        if container.get("restartPolicy") == "Always":
            sidecars = with_sidecars
    running = Size.total(
        [sidecars, *(_size(each.get("resources", {}).get("requests", {})) for each in spec["containers"])]
    )
    return Size.total((Size(*map(max, running, at_start)), _size(spec.get("overhead", {}))))


def _constraints(spec: Object) -> Constraints:
    tolerations = (
        Toleration(**{key: each[key] for key in Toleration._fields if key in each})
        for each in spec.get("tolerations", ())
    )
    selector = tuple(Requirement(key, "In", (value,)) for key, value in spec.get("nodeSelector", {}).items())
    required = (
        spec.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution", {})
    )
    terms = []
    for term in required.get("nodeSelectorTerms") or [{}]:
        listed = (*term.get("matchExpressions", ()), *term.get("matchFields", ()))
        terms.append(
            (*selector, *(Requirement(each["key"], each["operator"], tuple(each.get("values", ()))) for each in listed))
        )
    return Constraints(tuple(tolerations), tuple(terms))


def _could_use_a_node(pod: Object, terminating_namespaces: Collection[str]) -> bool:
    if pod["spec"].get("schedulingGates") or pod["metadata"]["namespace"] in terminating_namespaces:
        return False
    refusals = (
        each
        for each in pod["status"].get("conditions", ())
        if (each["type"], each["status"]) == ("PodScheduled", "False")
    )
    return not any(_WAITS_FOR_VOLUME.search(refusal.get("message", "")) for refusal in refusals)


def snapshot(
    pools: Collection[str],
    nodes: Iterable[Object],
    pods: Iterable[Object],
    terminating_namespaces: Collection[str],
    taint_key: str,
) -> Snapshot:
    """A pod counts on its node from the moment it is bound. Nodes that are going away are left out."""
    workloads, daemons, starts, pending = defaultdict(list), defaultdict(list), defaultdict(list), []
    for pod in pods:
        metadata, spec, status = pod["metadata"], pod["spec"], pod["status"]
        if status.get("phase") in ("Succeeded", "Failed") or metadata.get("deletionTimestamp"):
            continue
        node_name, created = spec.get("nodeName"), metadata["creationTimestamp"]
        if any(owner["kind"] == "DaemonSet" for owner in metadata.get("ownerReferences", ())):
            daemons[node_name].append(request(spec))
        elif node_name:
            workloads[node_name].append(request(spec))
            starts[node_name].append(_time(status.get("startTime") or created))
        elif _could_use_a_node(pod, terminating_namespaces):
            pending.append(PendingPod(request(spec), _time(created), _constraints(spec)))

    managed = []
    for node in nodes:
        metadata, name, labels = node["metadata"], node["metadata"]["name"], node["metadata"].get("labels", {})
        taints = [Taint(each["key"], each.get("value", ""), each["effect"]) for each in node["spec"].get("taints", ())]
        keys = {taint.key for taint in taints}
        if labels.get(_POOL_LABEL) in pools and _LEAVING not in keys and not metadata.get("deletionTimestamp"):
            managed.append(
                Node(
                    name=name,
                    pool=labels[_POOL_LABEL],
                    fleet=labels.get(_FLEET_LABEL) or labels[_POOL_LABEL],
                    allocatable=_size(node["status"].get("allocatable", {})),
                    created=_time(metadata["creationTimestamp"]),
                    pods=workloads[name],
                    daemons=Size.total(daemons[name]),
                    last_pod_start=max(starts[name], default=-math.inf),
                    labels=labels | {_NODE_NAME: name},
                    taints=tuple(taint for taint in taints if taint.key != taint_key),
                    is_tainted=taint_key in keys,
                    is_reserved=RESERVED in metadata.get("annotations", {}),
                )
            )
    return Snapshot(managed, pending)
