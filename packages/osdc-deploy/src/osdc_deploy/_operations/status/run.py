"""`status` and `why`: following the jobs of each scale set through all that was read of a cluster."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from osdc_config import ConfigError, OsdcError, Workspace
from osdc_config._internal import ENVIRON
from osdc_generators.workflows import RunsOn

from ..._builtin.arc import cap_of, organisation_of, runs_on_labels
from ..._builtin.karpenter import VERDICT_SECONDS
from ..._core.errors import DeployError, Unreadable
from ..._core.events import Subscriber
from ..._engine.review.runners import Pools
from ..._target.target import Target
from ..diagnosis import Snapshot
from ..history import AuditRecord, DeployStatus, deploy_status
from .intake import Intake, not_deployed, unserved, unserved_organisations
from .placement import KARPENTER_DOWN, Unplaced, machine_cause, placed_cause, pool_cause, stranded_cause
from .reading import (
    ON_THE_WAY,
    SILENCE_SECONDS,
    Background,
    Configured,
    Notice,
    PodsAndPools,
    Reader,
    Supply,
    WaitingPod,
    Work,
)
from .results import Cause, CauseCode, Clock, ClusterStatus, Holdup, LabelStatus, Overview, PoolStatus, in_order, quoted

START_SECONDS = 300
"""How long a listener, a node or a pod may take to start before that is a problem."""


class Reading(NamedTuple):
    """What was read of a cluster, beginning at `started`."""

    started: float
    arc: Snapshot
    work: Mapping[str, Work]
    supply: Supply
    notices: Sequence[Notice]
    pods_and_pools: PodsAndPools


class Judge:
    """Says how each scale set stands. Its methods take the scale set's name."""

    def __init__(self, reading: Reading, configured: Configured, grace_seconds: float) -> None:
        self.clock = Clock(reading.started, grace_seconds)
        self._reading, self._configured, self._cluster_id = reading, configured, configured.cluster.id
        self._intake = Intake(reading.arc, configured, self.clock)
        self._unplaced = Unplaced(reading.supply, reading.notices, configured, self.clock)
        self._pods, pools = reading.pods_and_pools
        self._pools = Pools(pools, configured.instances)
        self._lost_nodes = {each.name: each for each in reading.supply.machines if each.state == "not-ready"}
        self._notices: defaultdict[str, list[Notice]] = defaultdict(list)
        for notice in reading.notices:
            if notice.kind == "Pod" and reading.started - notice.seen <= VERDICT_SECONDS:
                self._notices[notice.name].append(notice)

    def counts(self, name: str) -> LabelStatus:
        """Count a scale set's runners. One whose job is waiting for its own pod is pending, not running."""
        scale_set, work = self._reading.arc.scale_sets[name], self._work(name)
        waiting = {pod.runner for pod in work.pods if pod.role == "job"}
        states = Counter("starting" if runner.name in waiting else runner.state for runner in work.runners)
        label, *others = runs_on_labels(scale_set)
        return LabelStatus(
            label=label,
            labels=tuple(others),
            running=states["busy"],
            pending=states["starting"],
            idle=states["idle"],
            failed=states["failed"],
            max_runners=cap_of(scale_set),
        )

    def closed_by(self, name: str) -> list[Cause]:
        """List what keeps a scale set from taking another job."""
        causes = self._intake.closed_by(self._reading.arc.scale_sets[name], self._work(name))
        return [self._holding(name, cause) for cause in causes]

    def held_by(self, name: str) -> Iterator[Cause]:
        """Yield what holds the jobs that a scale set has taken."""
        work = self._work(name)
        # While a runner is idle, no job waits for the others, which only make up the number of idle ones.
        has_idle = any(runner.state == "idle" for runner in work.runners)
        for cause in self._intake.runner_causes(work):
            if not (has_idle and cause.transient):
                yield self._holding(name, cause)
        pod_causes = [self._pod_cause(pod._replace(scale_set=name)) for pod in work.pods]
        # A waiting pod says it more exactly.
        if self._is_stranded(name) and not any(cause.code == CauseCode.NO_POOL for cause in pod_causes):
            yield self._holding(name, stranded_cause(self._cluster_id))
        for pod, cause in zip(work.pods, pod_causes, strict=True):
            if pod.role == "job" or not (has_idle and cause.transient):
                yield self._holding(name, cause, pod.name)

    def _is_stranded(self, name: str) -> bool:
        """Tell whether an open scale set has no pool for its pods, by the proof with which a plan refuses that."""
        pods = self._pods[name]
        return pods.is_open and bool(pods.runner) and not self._pools.run(pods)

    def _pod_cause(self, pod: WaitingPod) -> Cause:
        # ARC gives a runner's next pod the same name.
        notices = [notice for notice in self._notices.get(pod.name, ()) if notice.uid in (None, pod.uid)]
        if pod.node is None:
            return self._unplaced.cause(pod, notices)
        if pod.node in self._lost_nodes:
            return machine_cause(self._lost_nodes[pod.node], self.clock)
        return placed_cause(pod, notices, self.clock, self._cluster_id)

    def _work(self, name: str) -> Work:
        return self._reading.work.get(name) or Work()

    def _holding(self, name: str, cause: Cause, *pods: str) -> Cause:
        return replace(cause, labels=tuple(runs_on_labels(self._reading.arc.scale_sets[name])[:1]), pods=pods)


def status(
    workspace: Workspace,
    cluster_ids: Iterable[str] | None = None,
    *,
    grace_seconds: float = START_SECONDS,
    timeout_seconds: float = SILENCE_SECONDS,
    environ: Mapping[str, str] = ENVIRON,
    on_event: Subscriber | None = None,
) -> Overview:
    """Read how the clusters stand, by default all, side by side. Nothing is changed.

    A cluster that cannot be read is in the result, with the reason. Raises UnknownClusterError for an unknown id.

    Args:
        grace_seconds: How long a listener, a node or a pod may take to start before that is a problem.
        timeout_seconds: How long a cluster may be silent before it is given up.
    """
    chosen = list(dict.fromkeys(workspace.cluster_ids if cluster_ids is None else cluster_ids))
    found: dict[str, ClusterStatus] = {}
    for cluster_id in chosen:
        try:
            workspace.cluster(cluster_id)
        except ConfigError:
            found[cluster_id] = ClusterStatus(cluster_id, reachable=False, problems=(_misconfigured(cluster_id),))
    open_target = partial(Target, workspace, environ=environ, on_event=on_event)
    readings = {each: Background(partial(_read_cluster, open_target(each))) for each in chosen if each not in found}
    for cluster_id, background in readings.items():
        try:
            reading, audit = background.result(timeout_seconds)
        except DeployError as error:
            found[cluster_id] = ClusterStatus(cluster_id, reachable=False, problems=(_unreachable(cluster_id, error),))
        else:
            found[cluster_id] = _summarize(reading, audit, Configured(workspace, cluster_id), grace_seconds)
    return Overview(tuple(found[cluster_id] for cluster_id in chosen))


def _read_cluster(target: Target, heard: Callable[[], None]) -> tuple[Reading, DeployStatus]:
    with target:
        reader = Reader(target, heard)
        snapshot, work, supply = reader.scale_sets(), reader.work(), reader.supply()
        notices = reader.notices() if any(each.pods for each in work.values()) else ()
        pods_and_pools = reader.pods_and_pools(snapshot.scale_sets)
        return Reading(reader.started, snapshot, work, supply, notices, pods_and_pools), deploy_status(target)


def _summarize(reading: Reading, audit: DeployStatus, configured: Configured, grace_seconds: float) -> ClusterStatus:
    cluster_id, judge = configured.cluster.id, Judge(reading, configured, grace_seconds)
    runners = sorted(map(judge.counts, reading.arc.scale_sets), key=lambda runner: runner.label)
    last_deploy = _last_deploy(audit)
    causes: list[Cause] = []
    for name in reading.arc.scale_sets:
        causes += [*judge.closed_by(name), *judge.held_by(name)]
    causes += _supply_causes(reading.supply, judge.clock)
    if configured.labels is None:
        causes.append(_misconfigured(cluster_id))
    elif absent := {offer.label for offer in configured.labels.runners} - {runner.label for runner in runners}:
        causes.append(not_deployed(cluster_id, absent))
    if last_deploy and last_deploy.status in ("failed", "interrupted"):
        causes.append(_unfinished(cluster_id, last_deploy))
    # A label that the region does not offer is closed on purpose, and for good.
    problems = in_order(cause for cause in causes if not cause.transient and cause.code != CauseCode.NOT_OFFERED)
    pools = tuple(_count_nodes(reading.supply))
    return ClusterStatus(cluster_id, True, problems, tuple(runners), pools, last_deploy, audit.holder)


def _supply_causes(supply: Supply, clock: Clock) -> Iterator[Cause]:
    """Yield what is wrong with pools and nodes, whether or not a job is waiting for them."""
    if supply.is_karpenter_down:
        yield KARPENTER_DOWN
    yield from (pool_cause(pool) for pool in supply.pools.values() if pool.failure)
    yield from (machine_cause(each, clock) for each in supply.machines if each.state not in ("ready", "leaving"))


def _count_nodes(supply: Supply) -> Iterator[PoolStatus]:
    """Count the machines of each pool, also of one that has been deleted before them."""
    states: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for machine in supply.machines:
        states[machine.pool]["starting" if machine.state in ON_THE_WAY else machine.state] += 1
    for name in sorted(supply.pools.keys() | states.keys()):
        counts = states[name]
        yield PoolStatus(
            name=name,
            instance_type=supply.pools[name].instance_type if name in supply.pools else None,
            nodes=counts.total(),
            ready=counts["ready"],
            starting=counts["starting"],
            not_ready=counts["not-ready"],
            leaving=counts["leaving"],
        )


def _last_deploy(audit: DeployStatus) -> AuditRecord | None:
    deploys = {each.latest.record: each for each in audit.records if _is_deploy(each)}
    last = max(deploys.values(), key=lambda record: record.latest.seconds, default=None)
    # A whole deploy records each of its parts as a command too, and only its own record says how it ended.
    whole = deploys.get("deploy")
    if whole and last and whole.latest.run and whole.latest.run == last.latest.run:
        return whole
    return last


def _is_deploy(record: AuditRecord) -> bool:
    return record.latest.scope == "cmd" and record.latest.record.partition("-")[0] == "deploy"


def _unfinished(cluster_id: str, deploy: AuditRecord) -> Cause:
    outcome = f"failed: {quoted(deploy.latest.reason or 'no reason is recorded')}"
    return Cause(
        CauseCode.DEPLOY_FAILED,
        f"The last deploy {outcome if deploy.status == 'failed' else 'was interrupted'}.",
        f"`osdc deploy-status {cluster_id}` shows how far it came. Deploy again, or deploy the earlier commit.",
    )


def _unreachable(cluster_id: str, error: DeployError) -> Cause:
    return Cause(
        CauseCode.UNREACHABLE,
        f"The cluster cannot be reached or read, so nothing is known of it: {quoted(str(error))}.",
        f"`osdc doctor {cluster_id}` checks the credentials and the way to the cluster.",
    )


def _misconfigured(cluster_id: str) -> Cause:
    message = "The cluster's configuration has a mistake."
    return Cause(CauseCode.INVALID_CONFIGURATION, message, f"`osdc check {cluster_id}` names it.")


def why(
    target: Target, label: str, *, grace_seconds: float = START_SECONDS, timeout_seconds: float = SILENCE_SECONDS
) -> Holdup:
    """Follow the path of a job that asks for `label`, and name what holds it. Nothing is changed.

    Raises Unreadable if any part of the cluster cannot be read, and OsdcError if `label` names none.

    Args:
        label: What the job has in `runs-on`, in any case. Commas separate several labels.
        grace_seconds: How long a listener, a node or a pod may take to start before its cause stops being transient.
        timeout_seconds: How long the cluster may be silent.
    """
    runs_on = RunsOn(tuple(filter(None, map(str.strip, label.split(",")))))
    if not runs_on.labels:
        raise OsdcError(f"{label!r} names no label. `osdc labels {target.cluster.id}` lists them")
    try:
        reading = Background(lambda heard: _read_label(target, runs_on, heard)).result(timeout_seconds)
    except DeployError as error:
        raise Unreadable(f"cannot read {target.cluster.id}: {error}") from error
    configured = Configured(target.workspace, target.cluster.id)
    matching = _matching(reading.arc, runs_on)
    if not matching:
        live_labels = [each for live in reading.arc.scale_sets.values() for each in runs_on_labels(live)]
        return Holdup(target.cluster.id, label, (), (unserved(runs_on, live_labels, configured),))
    judge = Judge(reading, configured, grace_seconds)
    causes = [cause for name in matching for cause in judge.held_by(name)]
    by_organisation: defaultdict[str, list[str]] = defaultdict(list)
    for name in matching:
        by_organisation[organisation_of(reading.arc.scale_sets[name])].append(name)
    for scale_sets in by_organisation.values():
        closed = [judge.closed_by(name) for name in scale_sets]
        # Where several scale sets of an organisation have the label, its job goes to any that is open.
        if all(closed):
            causes += [cause for each in closed for cause in each]
    causes += unserved_organisations(runs_on, by_organisation.keys(), configured)
    return Holdup(target.cluster.id, label, tuple(map(judge.counts, matching)), in_order(causes))


def _matching(snapshot: Snapshot, runs_on: RunsOn) -> list[str]:
    return [name for name, live in snapshot.scale_sets.items() if runs_on.matches(runs_on_labels(live))]


def _read_label(target: Target, runs_on: RunsOn, heard: Callable[[], None]) -> Reading:
    """Read only as far as the label's jobs have come."""
    reader = Reader(target, heard)
    snapshot = reader.scale_sets()
    matching = _matching(snapshot, runs_on)
    work = reader.work(matching) if matching else {}
    pods_and_pools = reader.pods_and_pools({name: snapshot.scale_sets[name] for name in matching})
    if any(each.pods for each in work.values()):
        return Reading(reader.started, snapshot, work, reader.supply(), reader.notices(), pods_and_pools)
    return Reading(reader.started, snapshot, work, Supply({}, (), is_karpenter_down=False), (), pods_and_pools)
