"""One cycle's decision: a pure function of a snapshot, the memory of earlier cycles, and the time."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from .model import Memory, Node, Size, Snapshot
from .packing import nodes_needed
from .pending import Load, Pending
from .settings import Settings
from .targets import Target, required_spares, reserved_nodes, target

UNTAINT, BURST_UNTAINT, MANDATORY_UNTAINT = "untaint", "burst_untaint", "mandatory_untaint"


@dataclass
class FleetStatus:
    surplus: int
    spares_required: int
    spares: int = 0
    cooldown_remaining: float = 0
    cooldown_blocks: int = 0


@dataclass
class Decision:
    """`untaint` maps a node to the reason. Everything after `memory` only feeds the metrics."""

    taint: list[str] = field(default_factory=list)
    untaint: dict[str, str] = field(default_factory=dict)
    reserve: list[str] = field(default_factory=list)
    release: list[str] = field(default_factory=list)
    memory: Memory = field(default_factory=Memory)
    fleets: dict[str, FleetStatus] = field(default_factory=dict)
    rate_limited: Counter[str] = field(default_factory=Counter)
    reserved: Counter[str] = field(default_factory=Counter)
    phantom_pods: Counter[str] = field(default_factory=Counter)
    held_untaints: int = 0
    burst_pods: int = 0


def _peaks(earlier: Sequence[tuple[float, int]], need: int, settings: Settings, now: float) -> list[tuple[float, int]]:
    """Falling needs, so the first is the window's peak."""
    return [
        *((at, peak) for at, peak in earlier if peak > need and now - at < settings.peak_window_seconds),
        (now, need),
    ]


def _need(fleet: Sequence[Node], waiting: Mapping[Size, int]) -> int:
    pods = Counter(size for node in fleet for size in node.pods)
    pods.update(waiting)
    largest_first = sorted(fleet, key=lambda node: (-node.allocatable.cpu, node.name))
    return nodes_needed(pods, [node.empty_capacity for node in largest_first])


@dataclass(frozen=True)
class _Cycle:
    """Moves fleets towards their targets, as far as rate limit and cooldowns allow."""

    decision: Decision
    load: Load
    wanted_by_pods: Collection[str]
    withheld: Collection[str]
    memory: Memory
    settings: Settings
    now: float

    def open_nodes(self, fleet: Sequence[Node], goal: Target, status: FleetStatus) -> None:
        closed, untaint, held = {node.name for node in goal.closed}, self.decision.untaint, []
        for node in fleet:
            if node.is_tainted and node.name in self.wanted_by_pods:
                untaint[node.name] = BURST_UNTAINT
            elif not node.is_tainted or node.name in closed:
                continue
            elif node.name not in goal.unsure:
                untaint[node.name] = MANDATORY_UNTAINT
            elif self.now - self.memory.tainted.get(node.name, -math.inf) < self.settings.taint_cooldown:
                held.append(node)
            else:
                untaint[node.name] = UNTAINT
        # The cooldown damps changes, but never at the cost of needed nodes or spares.
        status.spares = sum(self._is_light(node) for node in fleet if not self._stays_tainted(node))
        excess = sum(map(self._stays_tainted, fleet)) - status.surplus
        for node in sorted(held, key=lambda node: (self.load.utilisation[node.name], node.name)):
            if excess > 0 or (status.spares < status.spares_required and self._is_light(node)):
                untaint[node.name] = MANDATORY_UNTAINT
                status.spares += self._is_light(node)
                excess -= 1
            else:
                self.decision.held_untaints += 1

    def close_nodes(self, fleet: Sequence[Node], goal: Target, status: FleetStatus, last_burst: float) -> None:
        wanted = [node for node in goal.closed if not node.is_tainted and node.name not in self.withheld]
        tainted = sum(map(self._stays_tainted, fleet))
        allowed = min(status.surplus - tainted, max(1, math.ceil(status.surplus * self.settings.taint_rate)))
        self.decision.rate_limited.update(node.pool for node in wanted[allowed:])
        wanted = wanted[:allowed]
        is_mostly_closed = 2 * (tainted + len(wanted)) > len(fleet)
        cooldown = self.settings.fleet_cooldown // 2 if is_mostly_closed else self.settings.fleet_cooldown
        status.cooldown_remaining = max(0, last_burst + cooldown - self.now)
        for node in wanted:
            if status.cooldown_remaining:
                status.cooldown_blocks += 1
            elif status.spares - self._is_light(node) >= status.spares_required:
                self.decision.taint.append(node.name)
                status.spares -= self._is_light(node)

    def _is_light(self, node: Node) -> bool:
        return self.load.utilisation[node.name] <= self.settings.spare_capacity_threshold

    def _stays_tainted(self, node: Node) -> bool:
        return node.is_tainted and node.name not in self.decision.untaint


def decide(snapshot: Snapshot, memory: Memory, settings: Settings, now: float) -> Decision:
    """What to write, and the memory for the next cycle. It never asks for a pod to be moved."""
    nodes, load, pending = snapshot.nodes, Load(snapshot.nodes), Pending(snapshot, settings, now)
    pending.place_phantoms(load)
    reserved, demand = reserved_nodes(nodes, load, settings, now), pending.demand()
    decision = Decision(
        reserve=[node.name for node in nodes if node.name in reserved and not node.is_reserved],
        release=[node.name for node in nodes if node.is_reserved and node.name not in reserved],
        reserved=Counter(node.pool for node in nodes if node.name in reserved),
        phantom_pods=load.phantom_pods,
    )
    fleets = defaultdict(list)
    for node in nodes:
        fleets[node.fleet].append(node)

    peaks, goals = {}, {}
    for name, fleet in fleets.items():
        peaks[name] = _peaks(memory.peaks.get(name, ()), _need(fleet, demand.get(name, {})), settings, now)
        surplus = max(0, len(fleet) - max(peaks[name][0][1], settings.min_nodes))
        goals[name] = target(fleet, surplus, reserved, load, settings, now)
        decision.fleets[name] = FleetStatus(surplus, required_spares(fleet, settings))

    targeted = {node.name for goal in goals.values() for node in goal.closed}
    # Closing a node that pending pods could want would only have it reopened, again and again if they stay pending.
    withheld, _ = pending.place(targeted, load)
    unwanted = {node.name for node in nodes if node.is_tainted} - targeted
    wanted_by_pods, decision.burst_pods = pending.place(withheld | unwanted, load, preferred=unwanted)
    bursts = {name: at for name, at in memory.bursts.items() if now - at < settings.fleet_cooldown}
    bursts |= {node.fleet: now for node in nodes if node.is_tainted and node.name in wanted_by_pods}
    cycle = _Cycle(decision, load, wanted_by_pods, withheld, memory, settings, now)
    for name, fleet in fleets.items():
        cycle.open_nodes(fleet, goals[name], decision.fleets[name])
        cycle.close_nodes(fleet, goals[name], decision.fleets[name], bursts.get(name, -math.inf))

    recent = {name: at for name, at in memory.tainted.items() if now - at < settings.taint_cooldown}
    decision.memory = Memory(peaks, bursts, recent | dict.fromkeys(decision.taint, now))
    return decision
