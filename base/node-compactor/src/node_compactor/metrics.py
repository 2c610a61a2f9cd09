"""Prometheus metrics. Dashboards depend on both prefixes."""

from collections import Counter as Tally
from collections.abc import Mapping

from prometheus_client import Counter, Gauge, Histogram, Info

from .decision import Decision
from .model import Size, Snapshot
from .settings import Settings

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_SHOWN_SETTINGS = (
    "interval",
    "max_uptime_hours",
    "min_nodes",
    "taint_cooldown",
    "fleet_cooldown",
    "dry_run",
    "taint_key",
    "nodepool_label",
)

CYCLES = Counter("node_compactor_reconcile_cycles", "Cycles, by outcome", ["status"])
OPERATIONS = Counter("node_compactor_taint_operations", "Taints and untaints, by outcome", ["action", "status"])
DURATION = Histogram("node_compactor_reconcile_duration_seconds", "Length of a cycle", buckets=_SECONDS)

_CONFIG = Info("node_compactor_config", "Settings")
_NODES = Gauge("node_compactor_managed_nodes", "Managed nodes", ["fleet"])
_TAINTED = Gauge("node_compactor_tainted_nodes", "Nodes with our taint when the cycle began", ["fleet"])
_PODS = Gauge("node_compactor_workload_pods", "Pods other than DaemonSets'", ["fleet"])
_PENDING = Gauge("node_compactor_pending_pods_compatible", "Pending pods that fit a surplus node")
_UTILISATION = Gauge("node_compactor_node_utilization_ratio", "Requests of all pods", ["node", "nodepool", "resource"])
_HELD = Counter("node_compactor_cooldown_blocks", "Untaints held back by the taint cooldown")
_SPARES = Gauge("compactor_spare_capacity_nodes", "Open, lightly used nodes", ["fleet"])
_SPARES_REQUIRED = Gauge("compactor_spare_capacity_required", "Spare nodes to keep", ["fleet"])
_COOLDOWN = Gauge("compactor_fleet_cooldown_remaining_seconds", "Time until tainting resumes", ["fleet"])
_RESERVED = Gauge("compactor_reserved_nodes", "Nodes kept from Karpenter", ["nodepool"])
_PHANTOMS = Gauge("compactor_phantom_load_pods", "Pending pods counted as about to land", ["nodepool"])
_COOLDOWN_BLOCKS = Counter("compactor_fleet_cooldown_blocks", "Taints held back after a burst", ["fleet"])
_RATE_BLOCKS = Counter("compactor_rate_limit_blocks", "Taints held back by the rate limit", ["nodepool"])


def describe(settings: Settings) -> None:
    _CONFIG.info({name: str(getattr(settings, name)) for name in _SHOWN_SETTINGS})
    # An alert on the rate of errors needs the series before the first one.
    CYCLES.labels("error")


def _replace(gauge: Gauge, values: Mapping[str, float]) -> None:
    """Label sets that have gone are dropped."""
    gauge.clear()
    for label, value in values.items():
        gauge.labels(label).set(value)


def observe(snapshot: Snapshot, decision: Decision) -> None:
    nodes, tainted, pods = Tally[str](), Tally[str](), Tally[str]()
    _UTILISATION.clear()
    for node in snapshot.nodes:
        nodes[node.fleet] += 1
        tainted[node.fleet] += node.is_tainted
        pods[node.fleet] += len(node.pods)
        for resource, used, room in zip(
            Size._fields, Size.total((node.workload, node.daemons)), node.allocatable, strict=True
        ):
            if room:
                _UTILISATION.labels(node.name, node.pool, resource).set(used / room)
    fleets = decision.fleets.items()
    _replace(_NODES, nodes)
    _replace(_TAINTED, tainted)
    _replace(_PODS, pods)
    _replace(_SPARES, {name: fleet.spares for name, fleet in fleets})
    _replace(_SPARES_REQUIRED, {name: fleet.spares_required for name, fleet in fleets})
    _replace(_COOLDOWN, {name: fleet.cooldown_remaining for name, fleet in fleets})
    _replace(_RESERVED, decision.reserved)
    _replace(_PHANTOMS, decision.phantom_pods)
    _PENDING.set(decision.burst_pods)
    _HELD.inc(decision.held_untaints)
    for name, fleet in fleets:
        _COOLDOWN_BLOCKS.labels(name).inc(fleet.cooldown_blocks)
    for pool, count in decision.rate_limited.items():
        _RATE_BLOCKS.labels(pool).inc(count)
