"""Which nodes of a fleet should be closed, given its load.

This does not depend on which are tainted now. Rate limits and cooldowns only delay getting there, so under a steady
load the taints settle instead of oscillating.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .model import Node
from .packing import Receivers
from .pending import Load
from .settings import Settings


@dataclass(frozen=True)
class Target:
    """`closed` is in order of preference. `unsure` nodes would be closed if their pods fitted or spares were enough."""

    closed: Sequence[Node]
    unsure: Collection[str]


def _is_expired(node: Node, settings: Settings, now: float) -> bool:
    return now - node.created > settings.max_uptime_hours * 3600


def required_spares(fleet: Sequence[Node], settings: Settings) -> int:
    return max(settings.spare_capacity_nodes, math.ceil(len(fleet) * settings.spare_capacity_ratio))


def reserved_nodes(nodes: Sequence[Node], load: Load, settings: Settings, now: float) -> set[str]:
    """For each pool, the emptiest nodes; then those idle longest; then the newest."""
    pools = defaultdict(list)
    for node in nodes if settings.capacity_reservation_nodes else ():
        if not _is_expired(node, settings, now):
            pools[node.pool].append((load.utilisation[node.name], node.last_pod_start, -node.created, node.name))
    return {rank[-1] for ranks in pools.values() for rank in sorted(ranks)[: settings.capacity_reservation_nodes]}


def target(
    fleet: Sequence[Node], surplus: int, reserved: Collection[str], load: Load, settings: Settings, now: float
) -> Target:
    def preference(node: Node) -> tuple[object, ...]:
        is_fresh, size = not _is_expired(node, settings, now), node.allocatable
        return is_fresh, size.cpu, size.gpu, load.utilisation[node.name], node.last_pod_start, node.name

    def is_spare(node: Node) -> bool:
        return load.utilisation[node.name] <= settings.spare_capacity_threshold

    # A young node's pods may not have arrived yet.
    eligible = (node for node in fleet if node.name not in reserved and now - node.created >= settings.min_node_age)
    candidates = sorted(eligible, key=preference)
    receivers = Receivers({node.name: load.free[node.name] for node in candidates[surplus:]})
    spares, required = sum(map(is_spare, fleet)), required_spares(fleet, settings)
    closed: list[Node] = []
    unsure = set()
    for node in candidates:
        if len(closed) >= surplus:
            break
        receivers.discard(node.name)
        if spares - is_spare(node) >= required and receivers.fit(node.pods):
            closed.append(node)
            spares -= is_spare(node)
        else:
            receivers.add(node.name, load.free[node.name])
            unsure.add(node.name)
    return Target(closed, unsure)
