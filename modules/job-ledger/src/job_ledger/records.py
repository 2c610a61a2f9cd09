"""The records, as the module's README describes them."""

from datetime import UTC, datetime

from .jobs import Job, Stay
from .state import Gap, Node, Record, present

VERSION = 1


def timestamp(seconds: float | None) -> str | None:
    return None if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def open_job(job: Job, ended_at: int | None = None) -> Record:
    """What is known of a job before its end. With `ended_at`, a pod that was not seen to end is counted until then."""
    runner, workplace = job.runner, job.workplace
    pod, node = workplace or (None, None)
    times = {
        "requested_at": job.requested_at,
        "assigned_at": runner.assigned_at,
        "placed_at": max(pod.placed_at, job.requested_at) if pod and pod.placed_at else None,
        "started_at": job.started_at,
    }
    fields = {
        "version": VERSION,
        "id": runner.id,
        **(runner.job or {}),
        "attempt": next((stay.pod.attempt for stay in job.stays if stay.pod.attempt), None),
        "label": runner.label,
        "mode": job.mode,
        "runner": runner.name,
        "node": pod and pod.node_name,
        "node_id": node and node.id,
        "instance_type": node and node.facts.get("instance_type"),
        "capacity_type": node and node.facts.get("capacity_type"),
        "warm": job.is_warm or None,
        # ARC's listener can name a short job after its end.
        **{name: timestamp(time and min(time, ended_at or time)) for name, time in times.items()},
        "peak_memory_bytes": pod and pod.peak_memory_bytes,
        "peak_cpu_cores": pod and pod.peak_cpu_cores,
        "pods": [_held(job, stay, ended_at) for stay in (*job.stays, *job.replaced) if stay.pod.placed_at is not None],
    }
    return present(fields)


def ended_job(job: Job, ended_at: int) -> Record:
    result, cause = job.outcome
    if job.agent is None:
        has_vanished = job.runner.has_vanished
    else:
        has_vanished = job.agent.pod.has_vanished and job.agent.pod.exited_at is None
    fields = {"ended_at": timestamp(ended_at), "result": result, "cause": cause, "ended_in_gap": has_vanished or None}
    source = {"self_reported": job.is_self_reported} if result else {}
    return open_job(job, ended_at) | present(fields) | source


def node_record(node: Node) -> Record:
    times = {"launched_at": node.launched_at, "ready_at": node.ready_at, "ended_at": node.ended_at}
    fields = {"version": VERSION, "id": node.id, **node.facts, "ended_in_gap": node.has_vanished or None}
    return present(fields | {name: timestamp(time) for name, time in times.items()})


def gap_record(gap: Gap) -> Record:
    started_at, ended_at = timestamp(gap.started_at), timestamp(gap.ended_at)
    times = {"started_at": started_at, "ended_at": ended_at}
    return {"version": VERSION, "id": f"{started_at}/{ended_at}", **times, "reason": gap.reason}


def _held(job: Job, stay: Stay, ended_at: int | None) -> Record:
    pod, until = stay.pod, stay.until or ended_at
    since = max(pod.placed_at or 0, job.requested_at)
    fields = {
        "node_id": stay.node and stay.node.id,
        "from": timestamp(min(since, until or since)),
        "until": timestamp(until),
        "cpu_cores": pod.cpu_cores,
        "memory_bytes": pod.memory_bytes,
        "gpus": pod.gpus,
    }
    return present(fields)
