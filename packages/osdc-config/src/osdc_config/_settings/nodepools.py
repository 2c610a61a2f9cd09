"""The blocks of Karpenter and of the pools that it launches nodes from."""

from typing import Literal

from .._schema.model import Model
from .._schema.types import Budget, ChartVersion, Count, Duration, Positive, ReservationIds


class NodepoolModuleSettings(Model):
    """The block named after one `nodepools*` module.

    Attributes:
        capacity_reservation_ids: Replaces the reservations of every pool of that one module.
    """

    capacity_reservation_ids: ReservationIds = ()


class NodepoolsSettings(NodepoolModuleSettings):
    """How nodes pull images and when they are removed, in every nodepool module.

    Attributes:
        cpu_consolidate_after: How long an idle CPU node is kept.
        gpu_consolidate_after: How long an idle GPU node is kept.
        baremetal_consolidate_after: Replaces either for `baremetal` pools.
        cpu_disruption_budget: The nodes of a CPU pool that may be removed at once: a count or a percentage.
        gpu_disruption_budget: Likewise for a GPU pool.
        fast_image_pull: Download 20 of an image's layers at once, not 3. It replaces nodes.
    """

    cpu_consolidate_after: Duration = "20m"
    gpu_consolidate_after: Duration = "3h"
    baremetal_consolidate_after: Duration | None = None
    cpu_disruption_budget: Budget = "100%"
    gpu_disruption_budget: Budget = "100%"
    fast_image_pull: bool = False


class KarpenterSettings(Model):
    """The controller that launches nodes.

    Attributes:
        chart_version: Of both the controller's chart and its CRDs'.
        replicas: Each needs a base node of its own.
        log_level: The controller's verbosity.
        pdb_enabled: Limit how many replicas a drain takes at once.
        pdb_min_available: Replicas that a drain must leave; below `replicas`.
    """

    chart_version: ChartVersion = "1.14.1"
    replicas: Positive = 2
    log_level: Literal["debug", "info", "error"] = "info"
    pdb_enabled: bool = True
    pdb_min_available: Count = 1
