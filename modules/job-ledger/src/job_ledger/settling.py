"""Moves what has ended from the ledger's state to its outbox, and forgets what is no longer needed."""

from collections.abc import Iterator

from . import metrics, records
from .jobs import Job, all_jobs
from .pace import Pace
from .state import Gap, Record, State

RECORDS_IN_AN_OBJECT = 5000
_HOURS_COUNTED = 150


def settle(state: State, pace: Pace, now: float, reached: float) -> None:
    """Changes have been read up to `reached`, so a fact is taken to be missing only if it was due before that."""
    _settle_gaps(state, now)
    for job in list(all_jobs(state, pace.idle)):
        _settle_job(state, job, pace, now, reached)
    for node in state.nodes.values():
        if node.ended_at is not None and not node.is_recorded and reached - node.ended_at >= pace.cycle:
            post(state, "nodes", records.node_record(node))
            node.is_recorded = True
    _forget(state, reached - pace.memory)


def open_jobs(state: State, pace: Pace, now: float) -> Iterator[Record]:
    seen = {"seen_at": records.timestamp(now)}
    for job in all_jobs(state, pace.idle):
        if job.has_begun and not job.runner.is_recorded:
            yield records.open_job(job) | seen


def open_nodes(state: State, now: float) -> Iterator[Record]:
    for node in state.nodes.values():
        if not node.is_recorded:
            record = records.node_record(node)
            record["seen_at"] = record.pop("ended_at", records.timestamp(now))
            yield record


def _settle_gaps(state: State, now: float) -> None:
    if state.is_new:
        # The nodes that are already there have had jobs of which nothing is known.
        launches = [node.launched_at for node in state.nodes.values() if node.launched_at is not None]
        state.gap = Gap(min(launches), int(now), "first-start") if launches else None
        state.is_new = False
    if state.gap:
        post(state, "gaps", records.gap_record(state.gap))
        metrics.GAPS.inc()
        state.gap = None


def _settle_job(state: State, job: Job, pace: Pace, now: float, reached: float) -> None:
    runner = job.runner
    if runner.is_recorded:
        return
    metrics.expect(runner.label)
    if not runner.is_wait_counted and (started_at := job.started_at):
        metrics.WAITS.labels(runner.label or "").observe(max(0, started_at - job.requested_at))
        runner.is_wait_counted = True
    ended_at = (job.ended_at if job.has_begun else None) or runner.gone_at
    if ended_at is None:
        runner.over_since = None
        return
    if runner.over_since is None:
        # The rest of what happened may be on its way.
        runner.over_since = now
        return
    if runner.job is None and runner.gone_at is None:
        # A job may have faked its end before it was named. ARC keeps its runner for as long as GitHub has it running.
        return
    is_complete = runner.job is not None and job.ended_at is not None and all(stay.until for stay in job.stays)
    if not is_complete and reached - runner.over_since < pace.patience:
        return
    runner.is_recorded = True
    if job.has_begun:
        record = records.ended_job(job, ended_at)
        post(state, "jobs", record)
        metrics.ENDED.labels(*(record.get(name, "") for name in ("label", "result", "cause"))).inc()


def post(state: State, kind: str, record: Record) -> None:
    """The object is chosen now and saved with the record, so that a second try finds the first there."""
    day, hour = record["ended_at"][:10], record["ended_at"][11:13]
    prefix = f"v{records.VERSION}/{kind}/day={day}/{hour}"
    count = state.counts.pop(prefix, 0)
    state.counts[prefix] = count + 1
    state.outbox.setdefault(f"{prefix}-{count // RECORDS_IN_AN_OBJECT:03}.jsonl.gz", []).append(record)
    if len(state.counts) > _HOURS_COUNTED:
        del state.counts[next(iter(state.counts))]


def _forget(state: State, long_ago: float) -> None:
    """What has been recorded is remembered for as long as its object exists, or a new list would bring it back."""
    done = {each.name for each in state.runners.values() if each.is_recorded}
    state.runners = {uid: each for uid, each in state.runners.items() if not (each.is_recorded and each.gone_at)}
    awaited = {each.name for each in state.runners.values() if not each.is_recorded}
    state.pods = {
        uid: pod
        for uid, pod in state.pods.items()
        if not pod.is_gone or pod.agent in awaited or (pod.agent not in done and (pod.until or 0) > long_ago)
    }
    in_use = {pod.node_name for pod in state.pods.values()}
    state.nodes = {
        key: node
        for key, node in state.nodes.items()
        if not node.is_recorded or node.facts.get("name", "") in in_use or (node.ended_at or 0) > long_ago
    }
