"""What recorded peaks say of a runner's size: how small it may be, and whether it needs more memory."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

from osdc_config import Runner

from .._instances.resources import MIB, job_extras, job_request, pods_per_node
from .._model.display import Column, Table
from ._cost import usd_per_pod_hour
from ._jobs import Peaks
from ._model import CapacityModel, PodType, RunnerType, none_if_unpriced
from ._modelling import pod_type
from ._prices import Prices
from ._result import Record

GIB = 2**30
# Peaks are samples, so the true ones are higher.
_HEADROOM = 1.25
_LEAST_JOBS = 20
_LEAST_SHARE = 0.8
_GROWTH = 1.5
SIZING_RULE = (
    f"A runner is made smaller only if that leaves {_HEADROOM - 1:.0%} above its highest peak, "
    f"{_LEAST_JOBS} jobs and {_LEAST_SHARE:.0%} of all have a peak, and none ran out of memory."
)
_PEAKS = (
    Column("Runner", "runner"),
    Column("Jobs", "jobs", ",d"),
    Column("With a peak", "jobs_with_memory", ",d"),
    Column("Most cores", "peak_cpu_cores", ",.1f"),
    Column("Most GiB", "peak_memory_gib", ",.1f"),
)
_ENLARGEMENTS = (
    Column("Runner", "runner"),
    Column("Jobs", "jobs", ",d"),
    Column("Out of memory", "out_of_memory", ",d"),
    Column("Change", "change"),
    Column("$/hour", "usd_per_hour_before", ",.3f"),
    Column("after", "usd_per_hour", ",.3f"),
)


def peaks_by_runner(
    model: CapacityModel, by_label: Mapping[str, Peaks], mapping: Mapping[str, str] | None
) -> dict[str, Peaks]:
    peaks: dict[str, Peaks] = {}
    for label, each in by_label.items():
        if runner := model.runner_for(label, mapping):
            peaks[runner.name] = each.plus(peaks.get(runner.name, Peaks()))
    return peaks


def _least_size(definition: Runner, peaks: Peaks) -> tuple[int, float]:
    """Return the fewest cores and GiB that hold the peaks. What too few jobs have a record of stays as it is."""
    enough = max(_LEAST_JOBS, _LEAST_SHARE * peaks.jobs)
    vcpu, gib = definition.vcpu, definition.memory_bytes / GIB
    if peaks.jobs_with_cpu >= enough:
        needed = max(math.ceil(_HEADROOM * peaks.cpu_cores), 1)
        # An odd count would share a physical core with another job.
        vcpu = min(vcpu, needed + needed % 2)
    if peaks.jobs_with_memory >= enough:
        gib = min(gib, max(math.ceil(_HEADROOM * peaks.memory_bytes / GIB), 1))
    return vcpu, gib


def resized(runner: RunnerType, definition: Runner, changes: Record) -> PodType:
    """Model a runner's job with some keys of its definition changed."""
    # By the difference, which keeps what a module's patch adds to the pod.
    request = runner.job.request.minus(job_request(definition)).plus(job_request(definition.model_copy(update=changes)))
    return pod_type(request, runner.open_pools or runner.job.pools)


def largest_size(runner: RunnerType, definition: Runner, pods: int) -> tuple[int, int]:
    """Return the most cores and GiB with which so many jobs fit on a node."""
    room, extras = runner.job.pools[0].usable, job_extras(definition)
    return (room.cpu_m // pods - extras.cpu_m) // 1000, (room.memory_mib // pods - extras.memory_mib) // 1024


def fitted_size(runner: RunnerType, definition: Runner, peaks: Peaks) -> Record:
    """Return the changes to the largest job of which as many fit on a node as of the smallest that holds the peaks."""
    if peaks.out_of_memory:
        return {}
    least_vcpu, least_gib = _least_size(definition, peaks)
    # The disk stays, since no peak of it is recorded.
    smallest = resized(runner, definition, {"vcpu": least_vcpu, "memory": f"{math.ceil(1024 * least_gib)}Mi"})
    pods = pods_per_node(runner.job.pools[0].usable, smallest.request)
    vcpu, gib = largest_size(runner, definition, pods)
    changes: Record = {}
    if vcpu < definition.vcpu:
        changes["vcpu"] = max(vcpu - vcpu % 2, least_vcpu)
    if gib * GIB < definition.memory_bytes and least_gib * GIB < definition.memory_bytes:
        changes["memory"] = f"{max(gib, math.ceil(least_gib))}Gi"
    return changes if pods > runner.job.per_node else {}


def describe(definition: Runner, changes: Record) -> str:
    return ", ".join(f"{key} {getattr(definition, key)} to {value}" for key, value in changes.items())


@dataclass(frozen=True)
class Enlargement:
    """More memory for a runner whose jobs ran out of it. `runner_changes` is empty if its fleet has no node for that.

    The prices are those of one job's pod on full nodes.
    """

    runner: str
    jobs: int
    out_of_memory: int
    change: str
    runner_changes: Record
    usd_per_hour_before: float | None
    usd_per_hour: float | None


def _enlargement(runner: RunnerType, definition: Runner, peaks: Peaks, prices: Prices) -> Enlargement:
    """Add half as much memory again, or as much of that as a node of the runner's fleet holds."""
    now = definition.memory_bytes / GIB
    wanted = math.ceil(_GROWTH * now)
    change, changes, usd = f"memory {definition.memory} to {wanted}Gi, on a larger instance type", {}, math.nan
    for gib in range(wanted, math.ceil(1.1 * now) - 1, -1):
        if (job := resized(runner, definition, {"memory": f"{gib}Gi"})).pools:
            changes = {"memory": f"{gib}Gi"}
            change, usd = describe(definition, changes), usd_per_pod_hour(job, prices)
            break
    costs = map(none_if_unpriced, (usd_per_pod_hour(runner.job, prices), usd))
    return Enlargement(runner.name, peaks.jobs, peaks.out_of_memory, change, changes, *costs)


def enlargements(model: CapacityModel, peaks: Mapping[str, Peaks], prices: Prices) -> Iterator[Enlargement]:
    """Yield more memory for each runner whose jobs ran out of it, unless it has been given more since."""
    for runner in model.runners:
        seen = peaks.get(runner.name, Peaks())
        has_grown = 0 < 1.1 * seen.memory_when_killed < runner.job.request.memory_mib * MIB
        if seen.out_of_memory and runner.definition and runner.job.pools and not has_grown:
            yield _enlargement(runner, runner.definition, seen, prices)


def peak_records(peaks: Mapping[str, Peaks]) -> list[Record]:
    return [
        {
            "runner": runner,
            "jobs": seen.jobs,
            "jobs_with_memory": seen.jobs_with_memory,
            "jobs_with_cpu": seen.jobs_with_cpu,
            "peak_cpu_cores": seen.cpu_cores if seen.jobs_with_cpu else None,
            "peak_memory_gib": seen.memory_bytes / GIB if seen.jobs_with_memory else None,
        }
        for runner, seen in peaks.items()
    ]


def peak_tables(peaks: Mapping[str, Peaks], larger: Sequence[Enlargement]) -> Iterator[Table]:
    yield Table("Recorded peaks", _PEAKS, peak_records(peaks))
    yield Table("Runners whose jobs ran out of memory", _ENLARGEMENTS, [asdict(each) for each in larger])
