"""Fleets of nodes, and the pools that they become."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from .._schema.model import Model
from .._schema.types import (
    Arch,
    DnsLabel,
    DnsName,
    InstanceTypeName,
    LabelKey,
    LabelValue,
    Percent,
    Positive,
    Region,
    ReservationIds,
    Text,
    matching,
)

RUNNER_CLASS_LABEL = "osdc.io/runner-class"
RELEASE_CLASS = "release"

_Tag = Annotated[Text, matching(r"[^\x00-\x1f]{1,256}", "1 to 256 characters on one line")]


def instance_family(instance_type: str) -> str:
    """Return the family of an instance type: `m7i` for `m7i.8xlarge`."""
    return instance_type.partition(".")[0]


class Volume(Model):
    """The speed of a node's gp3 root volume. AWS bills what is above 3000 IOPS and 125 MiB/s.

    Attributes:
        iops: 3000 to 80000, and at most 500 for each GiB. Without it, 16000 or as many as the size allows.
        throughput: In MiB/s: 125 to 2000, and at most a quarter of `iops`. Without it, 1000 or that quarter.
    """

    iops: Annotated[Positive, Field(ge=3000, le=80000)] | None = None
    throughput: Annotated[Positive, Field(ge=125, le=2000)] | None = None


class NodeOptions(Model):
    """What a fleet's entry and a legacy nodepool have in common.

    Attributes:
        has_nvme: Give pods the instance store, as RAID0, instead of the root volume.
        baremetal: Slow to boot, so it takes `baremetal_consolidate_after`.
        capacity_type: How nodes are bought. `reserved` needs reservation ids.
        capacity_reservation_ids: The block named after the module in `clusters.yaml` replaces these.
        extra_labels: More node labels.
        node_compactor: If true, Karpenter removes only empty nodes. Without it, `node_compactor.enabled`.
        topology_manager_policy: The kubelet's NUMA policy. Never `single-numa-node` for whole-node jobs.
        topology_manager_scope: Whether that policy aligns each container or the whole pod.
        user_data_script: A boot script of up to 12 KiB, as a path in the module.
        ami_selector_tags: The tags of a custom AMI. It does not follow `eks_version`.
        fast_image_pull: Download 20 of an image's layers at once, not 3. Without it, `nodepools.fast_image_pull`.
    """

    has_nvme: bool = False
    baremetal: bool = False
    capacity_type: Literal["on-demand", "spot", "reserved"] = "on-demand"
    capacity_reservation_ids: ReservationIds = ()
    extra_labels: dict[LabelKey, LabelValue] = Field({}, max_length=64)
    node_compactor: bool | None = None
    topology_manager_policy: Literal["none", "best-effort", "restricted", "single-numa-node"] = "best-effort"
    topology_manager_scope: Literal["container", "pod"] = "container"
    user_data_script: Annotated[str, matching(r"[ -~]{0,200}", "a path in the module")] | None = None
    ami_selector_tags: dict[_Tag, _Tag] = Field({}, max_length=20)
    volume: Volume = Field(default_factory=Volume)
    fast_image_pull: bool | None = None


@dataclass(frozen=True)
class Pool:
    """The description of one NodePool, whether a fleet or a legacy nodepool defined it.

    With `single_use`, each of its nodes runs one job and is then terminated.
    """

    name: str
    fleet: str
    instance_type: str
    arch: Arch
    gpu: bool
    weight: int | None
    disk_gib: int
    runner_class: str | None
    exclude_regions: tuple[str, ...]
    options: NodeOptions
    privileged: bool = False
    single_use: bool = False

    def for_single_use(self) -> "Pool":
        """Return the twin of this pool that runners with `isolation: node` use."""
        return replace(self, name=f"{self.name}-single", single_use=True)


class FleetEntry(NodeOptions):
    """One NodePool and its EC2NodeClass.

    Attributes:
        type: The EC2 instance type.
        weight: 1 to 100; Karpenter tries higher ones first.
        node_disk_size: The root volume in GiB: 20, for the AMI, to 59000.
    """

    type: InstanceTypeName
    weight: Percent
    node_disk_size: Positive


class Fleet(Model):
    """Instance types that can stand in for each other, one NodePool each.

    Attributes:
        name: What a runner's `node_fleet` names.
        arch: Of every instance type in the fleet.
        gpu: Whether they have NVIDIA GPUs. Only GPU jobs run on those that do.
        privileged: Its nodes take `docker` runners, whose jobs are root on them, and no other runner.
        exclude_regions: Regions where it has no pool, and its runners offer no capacity.
        instances: Its pools.
        release: Pools that only runners of class `release` use.
    """

    name: DnsLabel
    arch: Arch
    gpu: bool = False
    privileged: bool = False
    exclude_regions: tuple[Region, ...] = ()
    instances: tuple[FleetEntry, ...] = Field((), max_length=100)
    release: tuple[FleetEntry, ...] = Field((), max_length=100)

    def pools(self) -> list[Pool]:
        """List its pools: the ordinary ones, then those for releases."""
        ordinary = [self._pool(entry, self.instances, release=False) for entry in self.instances]
        return ordinary + [self._pool(entry, self.release, release=True) for entry in self.release]

    def _pool_name(self, entry: FleetEntry, siblings: tuple[FleetEntry, ...]) -> str:
        """Name a pool `<fleet>-<size>`, adding family and capacity type only where they tell two entries apart."""
        family, _, size = entry.type.partition(".")
        size_is_shared = any(other.type != entry.type and other.type.endswith(f".{size}") for other in siblings)
        name = f"{self.name}-{family}-{size}" if size_is_shared and family != self.name else f"{self.name}-{size}"
        bought_as = {other.capacity_type for other in siblings if other.type == entry.type}
        if len(bought_as) > 1 and entry.capacity_type != "on-demand":
            return f"{name}-{entry.capacity_type}"
        return name

    def _pool(self, entry: FleetEntry, siblings: tuple[FleetEntry, ...], *, release: bool) -> Pool:
        name = self._pool_name(entry, siblings)
        return Pool(
            name=f"{name}-release" if release else name,
            fleet=self.name,
            instance_type=entry.type,
            arch=self.arch,
            gpu=self.gpu,
            weight=entry.weight,
            disk_gib=entry.node_disk_size,
            runner_class=RELEASE_CLASS if release else entry.extra_labels.get(RUNNER_CLASS_LABEL),
            exclude_regions=self.exclude_regions,
            options=entry,
            privileged=self.privileged,
        )


class LegacyNodepool(NodeOptions):
    """The older form: one pool, whose fleet is its instance family.

    Attributes:
        name: Of the NodePool.
        instance_type: The EC2 instance type.
        arch: Without it, `arm64` if the family has a `g` from its third character on.
        gpu: Whether the type has NVIDIA GPUs.
        exclude_regions: Regions where the pool is left out.
        weight: 1 to 100; Karpenter tries higher ones first.
        node_disk_size: The root volume in GiB; without it, `max_pods_per_node` times `disk_size`, and 100 more.
        max_pods_per_node: Only sizes the root volume.
        disk_size: A pod's disk in GiB; only sizes the root volume.
    """

    name: DnsName
    instance_type: InstanceTypeName
    arch: Arch | None = None
    gpu: bool = False
    exclude_regions: tuple[Region, ...] = ()
    weight: Percent | None = None
    node_disk_size: Positive | None = None
    max_pods_per_node: Positive = 10
    disk_size: Positive = 100

    def pools(self) -> list[Pool]:
        """List its one pool."""
        family = instance_family(self.instance_type)
        pool = Pool(
            name=self.name,
            fleet=family,
            instance_type=self.instance_type,
            arch=self.arch or ("arm64" if "g" in family[2:] else "amd64"),
            gpu=self.gpu,
            weight=self.weight,
            disk_gib=self.node_disk_size or self.max_pods_per_node * self.disk_size + 100,
            runner_class=self.extra_labels.get(RUNNER_CLASS_LABEL),
            exclude_regions=self.exclude_regions,
            options=self,
        )
        return [pool]
