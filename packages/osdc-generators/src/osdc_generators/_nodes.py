"""The node that each pool launches, with the DaemonSets that its cluster puts on it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from osdc_config import Pool

from . import kube, names
from ._instances import InstanceType
from ._live import Manifest
from ._nodepools import node_labels, node_taints
from ._placement import selects, tolerates
from ._resources import Resources, allocatable, pod_request, requested

if TYPE_CHECKING:
    from ._blueprint import Blueprint
    from ._render import Component


@dataclass(frozen=True)
class Daemon:
    """A DaemonSet that a component renders, or that its `module.yaml` declares for a chart or an add-on."""

    name: str
    component: str
    request: Resources
    pod: Mapping[str, Any]


@dataclass(frozen=True)
class Node:
    """A node of one pool, once its startup taints are gone."""

    pool: Pool
    instance: InstanceType
    labels: Mapping[str, str]
    taints: Sequence[Manifest]
    allocatable: Resources
    daemons: Sequence[Daemon]

    @cached_property
    def overhead(self) -> Resources:
        """What the DaemonSets take."""
        return Resources.total(daemon.request for daemon in self.daemons)

    @cached_property
    def usable(self) -> Resources:
        """What is left for jobs."""
        return self.allocatable.minus(self.overhead)

    def accepts(self, pod: Mapping[str, Any]) -> bool:
        """Whether a pod spec selects this node and tolerates its taints, whatever its size."""
        return selects(pod, self.labels) and tolerates(pod, self.taints)


def daemons_of(components: Iterable["Component"]) -> Iterator[Daemon]:
    """Every DaemonSet of the components."""
    for component in components:
        for item in component.objects:
            if item["kind"] == "DaemonSet":
                pod = item["spec"]["template"]["spec"]
                yield Daemon(item["metadata"]["name"], component.name, pod_request(pod), pod)
        for declared in component.module.spec.daemon_sets:
            request = requested({"cpu": declared.cpu, "memory": declared.memory})._replace(pods=1)
            pod = {"nodeSelector": declared.node_selector, "tolerations": [{"operator": "Exists"}]}
            yield Daemon(declared.name, component.name, request, pod)


def _well_known_labels(pool: Pool, instance: InstanceType, region: str) -> dict[str, str]:
    family, _, size = instance.name.partition(".")
    return kube.present(
        {
            "kubernetes.io/arch": instance.arch,
            "kubernetes.io/os": "linux",
            "node.kubernetes.io/instance-type": instance.name,
            "topology.kubernetes.io/region": region,
            "karpenter.sh/nodepool": pool.name,
            "karpenter.sh/capacity-type": pool.options.capacity_type,
            "karpenter.k8s.aws/instance-family": family,
            "karpenter.k8s.aws/instance-size": size,
            "karpenter.k8s.aws/instance-cpu": str(instance.vcpu),
            "karpenter.k8s.aws/instance-memory": str(instance.memory_mib),
            "karpenter.k8s.aws/instance-local-nvme": str(instance.nvme_gb) if instance.nvme_gb else None,
            "karpenter.k8s.aws/instance-gpu-manufacturer": "nvidia" if instance.gpus else None,
            names.GPU_COUNT_LABEL: str(instance.gpus) if instance.gpus else None,
        }
    )


def node_of(pool: Pool, instance: InstanceType, region: str, daemons: Iterable[Daemon]) -> Node:
    """The pool's node, with those of the DaemonSets that land on it."""
    labels, taints = _well_known_labels(pool, instance, region) | node_labels(pool), node_taints(pool)
    room = allocatable(instance, disk_gib=pool.disk_gib, raid0=pool.options.has_nvme)
    present = [daemon for daemon in daemons if selects(daemon.pod, labels) and tolerates(daemon.pod, taints)]
    return Node(pool, instance, labels, taints, room, present)


def nodes_of(blueprint: "Blueprint", components: Sequence["Component"]) -> list[Node]:
    """One node for each pool of the cluster's region, in the order of the definitions."""
    region, daemons, nodes = blueprint.cluster.region, list(daemons_of(components)), []
    for pools in blueprint.definitions.pools_by_fleet.values():
        for pool in pools:
            if region in pool.exclude_regions or not (instance := blueprint.instances.get(pool.instance_type)):
                continue
            nodes.append(node_of(pool, instance, region, daemons))
    return nodes
