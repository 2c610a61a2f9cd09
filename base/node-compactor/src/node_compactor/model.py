"""What a decision is made from. Times are Unix seconds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple


class Size(NamedTuple):
    """GPUs, millicores and bytes, in the order in which pods are sorted for packing."""

    gpu: int = 0
    cpu: int = 0
    memory: int = 0

    @classmethod
    def total(cls, sizes: Iterable["Size"]) -> "Size":
        return cls(*map(sum, zip(*sizes, strict=True)))

    def less(self, other: "Size", times: int = 1) -> "Size":
        return Size(self.gpu - times * other.gpu, self.cpu - times * other.cpu, self.memory - times * other.memory)

    def holds(self, other: "Size") -> bool:
        return self.gpu >= other.gpu and self.cpu >= other.cpu and self.memory >= other.memory

    def count_of(self, other: "Size", most: int) -> int:
        """How many of `other` fit in this, up to `most`."""
        if not self.holds(other):
            return 0
        return min([most, *(room // need for room, need in zip(self, other, strict=True) if need)])

    def share_of(self, whole: "Size") -> float:
        """The largest share of any resource that the whole has."""
        return max((part / room for part, room in zip(self, whole, strict=True) if room), default=0)


class Taint(NamedTuple):
    key: str
    value: str = ""
    effect: str = "NoSchedule"


class Toleration(NamedTuple):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Constraints(NamedTuple):
    """A node must meet all the requirements of any one term; without terms, any node will do."""

    tolerations: tuple[Toleration, ...] = ()
    terms: tuple[tuple[Requirement, ...], ...] = ()


class PendingPod(NamedTuple):
    request: Size
    created: float
    constraints: Constraints = Constraints()


@dataclass(frozen=True)
class Node:
    """`pods` are the requests of its workload, which leaves out DaemonSets; `taints` leave out ours."""

    name: str
    pool: str
    fleet: str
    allocatable: Size
    created: float
    pods: Sequence[Size] = ()
    daemons: Size = field(default_factory=Size)
    last_pod_start: float = -math.inf
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    is_tainted: bool = False
    is_reserved: bool = False

    @cached_property
    def workload(self) -> Size:
        return Size.total(self.pods)

    @cached_property
    def empty_capacity(self) -> Size:
        return self.allocatable.less(self.daemons)


@dataclass(frozen=True)
class Snapshot:
    nodes: Sequence[Node]
    pending: Sequence[PendingPod] = ()


@dataclass(frozen=True)
class Memory:
    """By fleet, the needs that may still be the window's peak and the last burst; by node, when we tainted it."""

    peaks: Mapping[str, Sequence[tuple[float, int]]] = field(default_factory=dict)
    bursts: Mapping[str, float] = field(default_factory=dict)
    tainted: Mapping[str, float] = field(default_factory=dict)
