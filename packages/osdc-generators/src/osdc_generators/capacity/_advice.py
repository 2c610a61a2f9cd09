"""Cheaper ways to run each runner, and what a replay says that they save."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

from osdc_config import Fleet, Runner
from osdc_config._internal import RELEASE_CLASS, Pool

from .._instances.facts import InstanceFacts, InstanceType
from .._instances.resources import pods_per_node
from .._model.display import DURATION, Block, Column, Table
from .._scheduling.nodes import Node, node_of
from ._cost import usd_per_pod_hour
from ._economies import Economy, priced, shorter_idle_times, slower_volumes
from ._jobs import HOUR, Peaks, Progress
from ._model import CapacityModel, NodeType, PodType, RunnerType
from ._modelling import billed_node_type, node_type, pod_type
from ._prices import Prices
from ._replay import Outcome, Replay
from ._result import CapacityResult, Record
from ._sizing import (
    GIB,
    SIZING_RULE,
    Enlargement,
    describe,
    enlargements,
    fitted_size,
    largest_size,
    peak_records,
    peak_tables,
    resized,
)

_LARGEST_CUT = 0.25
_LEAST_DISK_GIB = 20
_SPARE_DISK_GIB = 100
_LARGEST_DISK_GIB = 16_384
# General-purpose families: their generation and the CPU's maker. Flex types cannot stay at full load.
_GENERAL = re.compile(r"[cmr](\d+)([aig]?)[a-z]*")
_PORTABLE_OPTIONS = {
    "volume",
    "fast_image_pull",
    "has_nvme",
    "baremetal",
    "capacity_type",
    "extra_labels",
    "node_compactor",
}

Kind = Literal["instance", "size", "disk"]


@dataclass(frozen=True)
class Alternative:
    """A runner's job as it would be with `runner_changes`, and on a fleet of its own if that has a `first` pool."""

    runner: RunnerType
    definition: Runner
    kind: Kind
    change: str
    job: PodType
    runner_changes: Record
    first: Pool | None = None

    def fleet(self, model: CapacityModel) -> Record | None:
        """Define the new fleet, if it needs one."""
        present = [pool.node.pool for pool in self.runner.job.pools if pool.node]
        return _fleet_definition(model, self.definition, self.first, present) if self.first else None

    def applied_to(self, model: CapacityModel) -> CapacityModel:
        """Return the model that the changed definitions would give."""
        job, like = self.job, self.runner.job.pools[0]
        if (fleet := self.fleet(model)) and like.node and model.instances:
            pools = Fleet(**fleet).pools()
            job = pod_type(job.request, [_launched(model, model.instances, pool, like, like.node) for pool in pools])
        runners = [replace(each, job=job) if each is self.runner else each for each in model.runners]
        return replace(model, runners=runners)


def _launched(model: CapacityModel, instances: InstanceFacts, pool: Pool, like: NodeType, like_node: Node) -> NodeType:
    """Model a new pool in the way that a present one is modelled."""
    pool = replace(pool, single_use=like.is_single_use)
    node = node_of(pool, model.region or "", model.daemons, instances, like_node.vm_overhead)
    return billed_node_type(node, like.consolidate_after) if like.volume else node_type(node, pool.instance_type)


def _can_replace(current: InstanceType, other: InstanceType) -> bool:
    """Tell whether a job would run as well on the other instance type.

    It must have the same maker's CPU and no older, or else be of the same family, with the same GPU. Bare metal stays
    bare.
    """
    family, _, size = current.name.partition(".")
    other_family, _, other_size = other.name.partition(".")
    if other.arch != current.arch or ("metal" in size) != ("metal" in other_size):
        return False
    ours, theirs = _GENERAL.fullmatch(family), _GENERAL.fullmatch(other_family)
    if not (ours and theirs):
        return family == other_family
    # A family without a maker's letter is Intel's.
    is_same_maker = (ours[2] or "i") == (theirs[2] or "i")
    return is_same_maker and int(theirs[1]) >= int(ours[1])


def _is_tied_to_its_type(pool: Pool) -> bool:
    options = pool.options
    is_aligned = options.topology_manager_policy in ("restricted", "single-numa-node")
    return (
        is_aligned or options.capacity_type == "reserved" or bool(options.user_data_script or options.ami_selector_tags)
    )


def _pool_of(instance: InstanceType, like: Pool, runner: Runner) -> Pool:
    pods = min(instance.vcpu // runner.vcpu, instance.memory_mib * 2**20 // runner.memory_bytes)
    # The kubelet keeps a tenth of the disk free.
    disk_gib = min(math.ceil(pods * runner.disk_size / 0.9) + _SPARE_DISK_GIB, _LARGEST_DISK_GIB)
    return replace(like, instance_type=instance.name, disk_gib=like.disk_gib if like.options.has_nvme else disk_gib)


def _fleet_definition(model: CapacityModel, runner: Runner, first: Pool, present: Sequence[Pool]) -> Record:
    """Define a fleet that tries `first` first.

    The present pools stay as fallbacks, so the runner still fits in every cluster where it did.
    """
    stem = f"{runner.slug[:28].rstrip('-')}-{first.instance_type.partition('.')[0]}"
    name, number = stem, 1
    while name in model.fleet_names:
        number += 1
        name = f"{stem}-{number}"
    pools = [first, *(pool for pool in present if pool.instance_type != first.instance_type)]
    entries = [
        {"type": pool.instance_type, "weight": max(100 - 10 * rank, 1), "node_disk_size": pool.disk_gib}
        | pool.options.model_dump(include=_PORTABLE_OPTIONS, exclude_defaults=True)
        for rank, pool in enumerate(pools)
    ]
    fleet = {"name": name, "arch": first.arch, "gpu": first.gpu, "exclude_regions": list(first.exclude_regions)}
    if first.privileged:
        fleet["privileged"] = True
    return fleet | {"release" if first.runner_class == RELEASE_CLASS else "instances": entries}


def _other_nodes(model: CapacityModel, runner: RunnerType, definition: Runner, prices: Prices) -> Iterator[Alternative]:
    """Yield the job on each type that could replace its own, with a volume that holds as many jobs as fit."""
    job, like = runner.job, runner.job.pools[0]
    if (
        not like.node
        or not model.instances
        or any(each.node and _is_tied_to_its_type(each.node.pool) for each in job.pools)
    ):
        return
    present, current = like.node.pool, like.instance
    for instance in model.instances.values():
        # A type that costs more for each job even without overhead, and more as a node, cannot save at any load.
        most_pods = instance.vcpu // definition.vcpu
        price, current_price = prices.of(instance.name), prices.of(current.name)
        may_save = most_pods and (price <= current_price or price / most_pods < current_price / job.per_node)
        if may_save and _can_replace(current, instance) and (instance.nvme_gb or not present.options.has_nvme):
            pool = _pool_of(instance, present, definition)
            other = pod_type(job.request, [_launched(model, model.instances, pool, like, like.node)])
            if instance.name != current.name:
                change = f"{current.name} to {instance.name}"
                yield Alternative(runner, definition, "instance", change, other, {"instance_type": instance.name}, pool)
            elif pool.disk_gib != present.disk_gib:
                change = f"node_disk_size {present.disk_gib} to {pool.disk_gib}"
                yield Alternative(runner, definition, "disk", change, other, {"instance_type": instance.name}, pool)


def _resized(runner: RunnerType, definition: Runner, kind: Kind, changes: Record) -> Alternative:
    job = resized(runner, definition, changes)
    return Alternative(runner, definition, kind, describe(definition, changes), job, changes)


def _smaller_job(runner: RunnerType, definition: Runner) -> Iterator[Alternative]:
    """Yield the largest smaller job of which one more fits on a node."""
    pods = runner.job.per_node + 1
    vcpu, gib = largest_size(runner, definition, pods)
    disk_gib = runner.job.pools[0].usable.disk_mib // pods // 1024
    changes: Record = {}
    if vcpu < definition.vcpu:
        # An odd count would share a physical core with another job.
        changes["vcpu"] = vcpu - vcpu % 2
    if gib * GIB < definition.memory_bytes:
        changes["memory"] = f"{gib}Gi"
    shares = changes.get("vcpu", definition.vcpu) / definition.vcpu, gib * GIB / definition.memory_bytes
    if changes and min(shares) >= 1 - _LARGEST_CUT and disk_gib >= (1 - _LARGEST_CUT) * definition.disk_size:
        if disk_gib < definition.disk_size:
            changes["disk_size"] = disk_gib
        yield _resized(runner, definition, "size", changes)


def _smaller_disk(runner: RunnerType, definition: Runner) -> Iterator[Alternative]:
    """Where only `disk_size` keeps more jobs off a node, yield the job with as much as lets the node fill."""
    room = runner.job.pools[0].usable
    pods = pods_per_node(room, runner.job.request._replace(disk_mib=0))
    disk_gib = room.disk_mib // pods // 1024
    if pods > runner.job.per_node and disk_gib >= _LEAST_DISK_GIB:
        yield _resized(runner, definition, "disk", {"disk_size": disk_gib})


def alternatives(
    model: CapacityModel, runner: RunnerType, prices: Prices, peaks: Mapping[str, Peaks] | None = None
) -> Iterator[Alternative]:
    """Yield each way in which the runner's jobs would run about as well as they do.

    Given the runners' `peaks`, those alone decide whether a job may be smaller.
    """
    definition, job = runner.definition, runner.job
    if definition is None or not job.pools:
        return
    # A job that has bare metal to itself is there so as not to share it.
    is_alone_on_metal = "metal" in job.pools[0].instance.name and job.per_node == 1
    found = list(_other_nodes(model, runner, definition, prices))
    if peaks is None:
        found += (*_smaller_job(runner, definition), *_smaller_disk(runner, definition))
    elif changes := fitted_size(runner, definition, peaks.get(runner.name, Peaks())):
        found.append(_resized(runner, definition, "size", changes))
    yield from (each for each in found if each.job.pools and not (is_alone_on_metal and each.job.per_node > 1))


_TYPES_FOR_A_RUNNER = 3
_LEAST_SAVING = 0.02
# Each suggestion costs a whole replay. Together they take this many jobs, which is about half a minute.
_JOBS_TO_REPLAY = 600_000
_MOST_REPLAYS = 60
# Any change stirs the waits a little. It counts as slower beyond both this share and these seconds.
_SLOWER_SHARE, _SLOWER_SECONDS = 0.1, 10


@dataclass(frozen=True)
class Suggestion:
    """A cheaper way to run one runner.

    To take it, set `runner_changes` in the runner's definition, and add `fleet`, if any, as a new definition.
    `usd_per_hour` is the new price of one job's pod on full nodes. In a study, the savings are the replay's: over the
    whole cluster, for each hour of the runner's jobs, and as a share of the runner's cost. The waits are the runner's.
    """

    runner: str
    kind: Kind
    change: str
    pods_per_node: int
    usd_per_hour: float
    saving_usd_per_hour: float
    saving_percent: float
    runner_changes: Record
    fleet: Record | None = None
    saving_usd: float | None = None
    saving_usd_per_month: float | None = None
    wait_p95_seconds_before: float | None = None
    wait_p95_seconds_after: float | None = None
    wait_mean_seconds_before: float | None = None
    wait_mean_seconds_after: float | None = None

    @property
    def is_slower(self) -> bool:
        """Whether the runner's jobs would wait noticeably longer, on average or at the 95th percentile."""
        pairs = (
            (self.wait_p95_seconds_before or 0, self.wait_p95_seconds_after or 0),
            (self.wait_mean_seconds_before or 0, self.wait_mean_seconds_after or 0),
        )
        return any(after - before > max(_SLOWER_SECONDS, _SLOWER_SHARE * before) for before, after in pairs)


_CHANGE = (Column("Runner", "runner"), Column("Change", "change"), Column("Per node", "pods_per_node", "d"))
_ON_FULL_NODES = (
    *_CHANGE,
    Column("$/hour", "usd_per_hour", ",.3f"),
    Column("Saves $/hour", "saving_usd_per_hour", ",.3f"),
    Column("Saves %", "saving_percent", ".1f"),
)
_REPLAYED = (
    *_CHANGE,
    Column("Saves $", "saving_usd", ",.2f"),
    Column("$/month", "saving_usd_per_month", ",.0f"),
    Column("Mean wait", "wait_mean_seconds_before", DURATION),
    Column("after", "wait_mean_seconds_after", DURATION),
    Column("p95 wait", "wait_p95_seconds_before", DURATION),
    Column("after", "wait_p95_seconds_after", DURATION),
)


@dataclass(frozen=True, repr=False)
class Advice(CapacityResult):
    """The suggestions for all runners of a model. Of the changes that were `found`, `replayed` were tried on jobs.

    `economies` are changes to the whole cluster. For jobs from a ledger, `peaks` are the recorded ones by runner, and
    `enlargements` are for runners whose jobs ran out of memory.
    """

    suggestions: Sequence[Suggestion]
    found: int = 0
    replayed: int | None = None
    economies: Sequence[Economy] = ()
    enlargements: Sequence[Enlargement] = ()
    peaks: Mapping[str, Peaks] | None = None

    def records(self) -> list[Record]:
        keys = [column.key for column in (*_ON_FULL_NODES, *_REPLAYED)]
        return [{key: getattr(each, key) for key in keys} for each in self.suggestions]

    def _fields(self) -> Record:
        return {
            "suggestions": [asdict(each) | {"is_slower": each.is_slower} for each in self.suggestions],
            "economies": [asdict(each) for each in self.economies],
            "enlargements": [asdict(each) for each in self.enlargements],
            "peaks": peak_records(self.peaks or {}),
        }

    def blocks(self) -> Iterator[Block]:
        if self.replayed is None:
            yield from self._estimates()
            return
        yield from peak_tables(self.peaks or {}, self.enlargements)
        if self.economies:
            columns = Column("Change", "change"), *_REPLAYED[len(_CHANGE) :]
            yield Table("Advice for the whole cluster", columns, [asdict(each) for each in self.economies])
            yield "The model does not know whether a slower volume slows your jobs."
        rows = list(zip(self.suggestions, self.records(), strict=True))
        yield Table("Advice", _REPLAYED, [row for each, row in rows if not each.is_slower])
        yield Table("Advice that makes jobs wait longer", _REPLAYED, [row for each, row in rows if each.is_slower])
        more = f" `--advice {self.found}` replays them all." if self.replayed < self.found else ""
        yield (
            f"Of {self.found} possible changes, {self.replayed} were replayed on these jobs, the likeliest first, and "
            f"{len(rows)} saved {_LEAST_SAVING:.0%} or more of their runner's cost.{more}"
        )
        if rows:
            yield (
                "Each was replayed alone, with jobs that run as fast as now, so savings do not add up. Another type or "
                "node_disk_size gives the runner a fleet of its own, and not every region sells every type. The JSON "
                "output has each change as definitions."
            )
        if self.peaks is not None:
            yield SIZING_RULE
        elif any(each.runner_changes.keys() & {"vcpu", "memory", "disk_size"} for each in self.suggestions):
            yield "Nothing here shows that your jobs fit a smaller size. With `--ledger`, recorded peaks decide that."

    def _estimates(self) -> Iterator[Block]:
        yield Table("Savings on full nodes", _ON_FULL_NODES, self.records())
        if self.suggestions:
            yield "These were not replayed, and hold only while there is work to fill every node. A study replays them."
        else:
            yield f"No other instance type or nearby size saves {_LEAST_SAVING:.0%} for any runner."


def _best(
    model: CapacityModel,
    runner: RunnerType,
    prices: Prices,
    cost_of: Callable[[PodType], float],
    peaks: Mapping[str, Peaks] | None = None,
) -> Iterator[tuple[float, Alternative]]:
    """Yield a runner's alternatives that are cheaper by some measure, each with the share that it saves."""
    now = cost_of(runner.job)
    shares = [(1 - cost_of(each.job) / now, each) for each in alternatives(model, runner, prices, peaks) if now]
    cheaper = [(share, each) for share, each in shares if share > _LEAST_SAVING]
    cheaper.sort(key=lambda pair: (-round(pair[0], 4), pair[1].job.per_node))
    yield from [pair for pair in cheaper if pair[1].kind == "instance"][:_TYPES_FOR_A_RUNNER]
    yield from (pair for pair in cheaper if pair[1].kind != "instance")


def _on_full_nodes(model: CapacityModel, alternative: Alternative, prices: Prices) -> Suggestion:
    before, after = usd_per_pod_hour(alternative.runner.job, prices), usd_per_pod_hour(alternative.job, prices)
    fleet = alternative.fleet(model)
    return Suggestion(
        runner=alternative.runner.name,
        kind=alternative.kind,
        change=alternative.change,
        pods_per_node=alternative.job.per_node,
        usd_per_hour=after,
        saving_usd_per_hour=before - after,
        saving_percent=100 * (1 - after / before),
        runner_changes=alternative.runner_changes | ({"node_fleet": fleet["name"]} if fleet else {}),
        fleet=fleet,
    )


def advise(model: CapacityModel, prices: Prices | None = None) -> Advice:
    """List what would be cheaper for each runner if its nodes were always full. `Study.advice` replays instead."""
    rates = prices or Prices.load()
    suggestions = [
        _on_full_nodes(model, alternative, rates)
        for runner in model.runners
        if runner.job.pools
        for _, alternative in _best(model, runner, rates, lambda job: usd_per_pod_hour(job, rates))
    ]
    return Advice(suggestions, len(suggestions))


def _likeliest_first(
    model: CapacityModel, before: Replay, prices: Prices, peaks: Mapping[str, Peaks] | None
) -> list[tuple[Alternative, Outcome]]:
    """Order all alternatives by a rough guess of what they save. The guess is never shown."""
    runners, span_hours, guesses = {each.name: each for each in model.runners}, before.jobs.span / HOUR, []
    for outcome in (each for each in before.runners if each.jobs and each.usd):

        def cost_of(job: PodType, job_hours: float = outcome.job_hours) -> float:
            # Full nodes, and one more that is on average half empty for as long as any job runs.
            spare_hours = (1 - 1 / job.per_node) * min(job_hours, span_hours / 2)
            return prices.of_node(job.pools[0]) * (job_hours / job.per_node + spare_hours)

        best = sorted(_best(model, runners[outcome.runner], prices, cost_of, peaks), key=lambda pair: -pair[0])
        # Only one change of a runner can be taken, so its later ones yield to other runners' first.
        guesses += [(share * (outcome.usd or 0) / 2**rank, each, outcome) for rank, (share, each) in enumerate(best)]
    guesses.sort(key=lambda guess: -guess[0])
    return [(alternative, outcome) for _, alternative, outcome in guesses]


def replay_advice(
    model: CapacityModel,
    before: Replay,
    prices: Prices,
    replay_on: Callable[[CapacityModel], Replay],
    replays: int | None,
    progress: Progress | None,
    peaks: Mapping[str, Peaks] | None,
) -> Advice:
    """Replay the likeliest changes, and keep those that save: first those that slow no job, each by their saving."""
    if replays is None:
        replays = min(_JOBS_TO_REPLAY // max(before.total.jobs, 1), _MOST_REPLAYS)
    found = _likeliest_first(model, before, prices, peaks)
    tried, suggestions = found[:replays], []
    for number, (alternative, old) in enumerate(tried):
        if progress:
            progress(number / len(tried))
        after = replay_on(alternative.applied_to(model))
        new = next(each for each in after.runners if each.runner == old.runner)
        saving = priced(before) - priced(after)
        if old.usd and saving >= _LEAST_SAVING * old.usd:
            replayed = replace(
                _on_full_nodes(model, alternative, prices),
                saving_usd=saving,
                saving_usd_per_month=before.monthly(saving),
                saving_usd_per_hour=saving / old.job_hours,
                saving_percent=100 * saving / old.usd,
                wait_p95_seconds_before=old.wait_p95_seconds,
                wait_p95_seconds_after=new.wait_p95_seconds,
                wait_mean_seconds_before=old.wait_mean_seconds,
                wait_mean_seconds_after=new.wait_mean_seconds,
            )
            suggestions.append(replayed)
    suggestions.sort(key=lambda each: (each.is_slower, -(each.saving_usd or 0)))
    economies = [
        *slower_volumes(model, before, prices),
        *(shorter_idle_times(model, before, replay_on) if replays else ()),
    ]
    worthwhile = [each for each in economies if each.saving_usd > _LEAST_SAVING * priced(before)]
    worthwhile.sort(key=lambda each: -each.saving_usd)
    larger = list(enlargements(model, peaks or {}, prices))
    return Advice(suggestions, len(found), len(tried), worthwhile, larger, peaks)
