"""Each way in which a job can end, and the record that it gives."""

from support.arc import name_of
from support.job_ledger import keys
from support.live import eventually, scrape
from support.runs import Run, disrupted, job_runs_out_of_memory


def agent_runs_out_of_memory(run):
    run.kill(run.agent, "OOMKilled")
    run.remove()


def kubelet_evicts_the_job(run):
    run.kill(run.job, reason="Evicted", conditions=disrupted("TerminationByKubelet"))
    run.finish("Failed")


def a_drain_evicts_the_job(run):
    run.fleet.set_status(run.job, conditions=disrupted("EvictionByEvictionAPI"))
    run.finish("Failed", grace=30)


def a_drain_comes_too_late(run):
    run.fleet.set_status(run.job, conditions=disrupted("EvictionByEvictionAPI"))
    run.finish("Succeeded", grace=30)


def agent_is_deleted_and_says_cancelled(run):
    run.fleet.patch(run.agent, metadata={"finalizers": ["example.com/held"]})
    run.delete(run.agent)
    run.report("Canceled")
    run.fleet.patch(run.agent, metadata={"finalizers": None})


def agent_vanishes_and_is_replaced(run):
    run.fleet.delete(run.agent)
    run.agent = run.add_agent()
    run.finish(None)


def agent_crashes_and_its_job_is_reaped(run):
    run.kill(run.agent)
    run.delete(run.job, grace=1)
    run.remove()


def node_is_deleted(run):
    # Its pod and the runner stay.
    run.fleet.delete(run.node)


def spot_is_reclaimed(run):
    named = {"kind": "Node", "name": name_of(run.node), "uid": run.node["metadata"]["uid"]}
    run.fleet.add(("v1", "Event"), run.name, "default", reason="SpotInterrupted", involvedObject=named)
    run.kill(run.agent, reason="Terminated", conditions=disrupted("TerminationByKubelet"))
    run.remove()


def node_stops_answering(run):
    since = {"type": "Ready", "status": "Unknown", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    run.fleet.set_status(run.node, conditions=[since])
    run.finish("Failed")


def ends(result, **options):
    return lambda run: run.finish(result, **options)


OTHER_HOOKS = {"hooks": None}
# Name: how the runner is made, what happens to it, and its record's result and cause.
ENDINGS = {
    "passes": ({}, ends("Succeeded"), "succeeded", None),
    "fails": ({}, ends("Failed"), "failed", None),
    "is cancelled": ({}, ends("Canceled"), "cancelled", None),
    "direct": ({"mode": "direct"}, ends("SucceededWithIssues"), "succeeded", None),
    "docker": ({"mode": "docker"}, ends("Failed"), "failed", None),
    "says nothing": ({"mode": "direct"}, ends(None), None, None),
    "says nonsense": ({"mode": "direct"}, ends("Splendid"), None, None),
    "is never named": ({"mode": "direct", "identity": None}, ends("Succeeded"), "succeeded", None),
    "other hooks": (OTHER_HOOKS, ends("Failed", grace=0), "failed", None),
    "deleted": ({}, ends("Failed", grace=1), "failed", "pod-deleted"),
    "deleted by force": ({}, ends("Failed", grace=0), "failed", "pod-deleted"),
    "deleted, with other hooks": (OTHER_HOOKS, ends("Failed", grace=30), "failed", "pod-deleted"),
    "agent deleted": ({"mode": "direct"}, agent_is_deleted_and_says_cancelled, "failed", "pod-deleted"),
    "agent replaced": ({"mode": "direct"}, agent_vanishes_and_is_replaced, "failed", "pod-deleted"),
    "agent crashes": ({}, agent_crashes_and_its_job_is_reaped, "failed", None),
    "job's memory": ({}, job_runs_out_of_memory, "failed", "out-of-memory"),
    "agent's memory": ({"mode": "direct"}, agent_runs_out_of_memory, "failed", "out-of-memory"),
    "kubelet evicts": ({}, kubelet_evicts_the_job, "failed", "evicted"),
    "drain": ({}, a_drain_evicts_the_job, "failed", "evicted"),
    "late drain": ({}, a_drain_comes_too_late, "succeeded", None),
    "node deleted": ({"mode": "direct"}, node_is_deleted, "failed", "node-lost"),
    "node silent": ({}, node_stops_answering, "failed", "node-lost"),
    "spot": ({"mode": "docker"}, spot_is_reclaimed, "failed", "spot-reclaimed"),
}


def end_in_each_way(fleet):
    runs = {}
    for name, (options, end, _, _) in ENDINGS.items():
        runs[name] = Run(fleet, **options)
        end(runs[name])
    return runs


def assert_recorded(books, runs):
    """And counted, by the process that runs now."""
    eventually(lambda: {run.name for run in runs.values()} <= {each["runner"] for each in books.read("jobs")})
    written = {each["runner"]: each for each in books.read("jobs")}
    found = {name: written[run.name] for name, run in runs.items()}
    outcomes = {name: (record.get("result"), record.get("cause")) for name, record in found.items()}
    assert outcomes == {name: (result, cause) for name, (_, _, result, cause) in ENDINGS.items()}
    assert "repository" not in found["is never named"]
    assert [found[name]["self_reported"] for name in ("passes", "direct", "docker")] == [False, True, True]
    counted = scrape(books.process.port)
    assert counted['osdc_jobs_ended_total{cause="evicted",label="small",result="failed"}'] == 2
    assert counted['osdc_jobs_ended_total{cause="",label="small",result="cancelled"}'] == 1
    assert counted['osdc_job_wait_seconds_count{label="small"}'] == len(ENDINGS) - 1


def test_each_way_to_end_gives_one_true_record_while_the_ledger_runs_and_while_it_is_down(books, fleet):
    books.start()
    assert_recorded(books, end_in_each_way(fleet))
    # Some of the runners still exist, and must not be recorded again.
    books.kill()
    missed = end_in_each_way(fleet)
    books.start()
    assert_recorded(books, missed)

    written = books.read("jobs")
    assert len(written) == 2 * len(ENDINGS)
    assert len(keys(books.s3, books.bucket, "v1/jobs")) == len({each["ended_at"][:13] for each in written})
    assert books.outages() == []
