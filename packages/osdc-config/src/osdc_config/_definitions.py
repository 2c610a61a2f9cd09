"""The schema of `defs/*.yaml`: fleets of nodes, and runners."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from ._model import Model
from ._types import (
    Arch,
    Count,
    DnsLabel,
    DnsName,
    Factor,
    InstanceTypeName,
    LabelKey,
    LabelValue,
    Percent,
    Positive,
    Region,
    ReservationId,
    RunnerGroup,
    Text,
    matching,
)

RUNNER_CLASS_LABEL = "osdc.io/runner-class"
RELEASE_CLASS = "release"

_BYTES = {"": 1} | {unit: 1000**power for power, unit in enumerate("KMGT", 1)}
_BYTES |= {f"{unit}i": 1024**power for power, unit in enumerate("KMGT", 1)}


def _family(instance_type: str) -> str:
    return instance_type.partition(".")[0]


class NodeOptions(Model):
    """What a fleet's entry and a legacy nodepool have in common."""

    has_nvme: bool = False
    baremetal: bool = False
    capacity_type: Literal["on-demand", "spot", "reserved"] = "on-demand"
    capacity_reservation_ids: tuple[ReservationId, ...] = ()
    extra_labels: dict[LabelKey, LabelValue] = Field({})
    node_compactor: bool | None = None
    topology_manager_policy: Literal["none", "best-effort", "restricted", "single-numa-node"] = "best-effort"
    topology_manager_scope: Literal["container", "pod"] = "container"
    user_data_script: str | None = None
    ami_selector_tags: dict[str, Text] = Field({})


@dataclass(frozen=True)
class Pool:
    """One NodePool to be, whichever form defined it."""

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


class FleetEntry(NodeOptions):
    type: InstanceTypeName
    weight: Percent
    node_disk_size: Positive


class Fleet(Model):
    """Instance types that can stand in for each other, one NodePool each."""

    name: DnsLabel
    arch: Arch
    gpu: bool = False
    exclude_regions: tuple[Region, ...] = ()
    instances: tuple[FleetEntry, ...] = ()
    release: tuple[FleetEntry, ...] = ()

    def pools(self) -> list[Pool]:
        ordinary = [self._pool(entry, self.instances, release=False) for entry in self.instances]
        return ordinary + [self._pool(entry, self.release, release=True) for entry in self.release]

    def _pool(self, entry: FleetEntry, siblings: tuple[FleetEntry, ...], *, release: bool) -> Pool:
        family, _, size = entry.type.partition(".")
        size_is_shared = any(other.type != entry.type and other.type.endswith(f".{size}") for other in siblings)
        name = f"{self.name}-{family}-{size}" if size_is_shared and family != self.name else f"{self.name}-{size}"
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
        )


class LegacyNodepool(NodeOptions):
    """The older form: one pool, whose fleet is its instance family."""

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
        family = _family(self.instance_type)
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


def _as_map(limit: Any) -> Any:
    return limit if isinstance(limit, dict) else {"default": limit}


class Runner(Model):
    """One `runs-on` label and the size of its job pod."""

    name: Annotated[str, matching(r"[a-z0-9]([a-z0-9._-]*[a-z0-9])?", "lower-case letters, digits and inner -._")]
    instance_type: InstanceTypeName
    node_fleet: DnsLabel | None = None
    vcpu: Positive
    memory: Annotated[str, matching(r"[1-9]\d{0,17}([KMGT]i?)?", "a whole number and Ki, Mi, Gi, Ti, K, M, G or T")]
    gpu: Count = 0
    disk_size: Positive = 100
    max_runners: Annotated[dict[str, Positive], BeforeValidator(_as_map)] | None = None
    runner_group: RunnerGroup = "default"
    runner_class: LabelValue | None = None
    scheduler_name: DnsName | None = None
    imex_channels: Text | None = None
    proactive_capacity: Count = 0
    max_burst_capacity: Count = 0
    hud_failure_base_capacity: Count = 0
    fresh_multiplier: Factor | None = None

    @field_validator("max_runners")
    @classmethod
    def _has_default(cls, limits: dict[str, int] | None) -> dict[str, int] | None:
        if limits is not None and "default" not in limits:
            raise ValueError("a map of limits needs a 'default' entry")
        return limits

    @property
    def fleet(self) -> str:
        return self.node_fleet or _family(self.instance_type)

    @property
    def memory_bytes(self) -> int:
        number = self.memory.rstrip("KMGTi")
        return int(number) * _BYTES[self.memory.removeprefix(number)]

    @property
    def kubernetes_memory(self) -> str:
        """`memory` as a quantity: Kubernetes spells a thousand bytes with a small k."""
        return re.sub(r"K$", "k", self.memory)

    @property
    def slug(self) -> str:
        """The name as it appears in the Helm release and the hook ConfigMap."""
        return re.sub(r"[._]", "-", self.name)
