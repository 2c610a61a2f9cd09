"""The ledger's own pod, and jobs on real nodes. ARC and GitHub stand in, and no kubelet here can measure a pod."""

from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime

from osdc_deploy.rehearsal import Job, JobStep, start_job
from support import only
from support.containers import kubectl
from support.iam import Request, allows, policies_of
from support.job_ledger import keys, records
from support.live import aws, eventually
from support.real_nodes import (
    FIVE_MINUTES,
    RUNNER,
    RUNNERS,
    job_pod,
    on_node,
    task_of,
    touch_in_job,
    variant,
    without_hooks,
)

WAIT = "echo waiting; until [ -e /tmp/go ]; do sleep 0.2; done"


def bucket_of(contained):
    return f"{contained.stack.cluster.cluster_name}-job-ledger"


def now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def test_each_job_has_one_true_record_although_the_ledger_is_killed_as_they_end(contained):
    api, s3, began = contained.kube, aws(contained.stack, "s3"), now()
    with variant(contained, without_hooks) as direct, ExitStack() as arc:

        def start(script, label=RUNNER, **options):
            return arc.enter_context(start_job(contained.target, label, Job([JobStep("Work", script)], **options)))

        jobs = {name: start(WAIT) for name in ("passes", "is cancelled", "loses its pod")}
        jobs |= {"fails": start(f"{WAIT}; exit 3"), "direct": start(WAIT, direct, container=None)}
        for job in jobs.values():
            job.wait_for_output("waiting")
        passing = job_pod(jobs["passes"])

        # Frozen first, so that it learns nothing more before it is killed.
        ledger = only(api.find("v1", "Pod", "job-ledger"))
        freeze = f"ctr --namespace k8s.io tasks kill --signal SIGSTOP {task_of(ledger, 'ledger')}"
        on_node(contained, ledger["spec"]["nodeName"], freeze)
        frozen_at = now()
        api.delete("v1", "Pod", job_pod(jobs["loses its pod"])["metadata"]["name"], RUNNERS)
        jobs["is cancelled"].cancel()
        for name in ("passes", "fails"):
            touch_in_job(contained, jobs[name], "/tmp/go")
        kubectl(contained.stack, "exec", f"--namespace={RUNNERS}", jobs["direct"].agent, "--", "touch", "/tmp/go")
        assert [name for name, job in jobs.items() if job.result().passed] == ["passes", "direct"]
    gone_at = now()
    api.delete("v1", "Pod", ledger["metadata"]["name"], "job-ledger", now=True)

    def written():
        ended = {each["runner"]: each for each in records(s3, bucket_of(contained), "jobs")}
        return all(job.agent in ended for job in jobs.values()) and {name: ended[jobs[name].agent] for name in jobs}

    found = eventually(written, FIVE_MINUTES, 1)
    assert {name: (record.get("result"), record.get("cause")) for name, record in found.items()} == {
        "passes": ("succeeded", None),
        "fails": ("failed", None),
        "is cancelled": ("cancelled", None),
        "loses its pod": ("failed", "pod-deleted"),
        "direct": ("succeeded", None),
    }
    for name, record in found.items():
        identity = [record[key] for key in ("repository", "workflow", "job", "run_id", "attempt")]
        assert identity == ["rehearsal/rehearsal", "rehearsal.yml", "rehearsal", 1234, 1], name
        assert began <= record["requested_at"] <= record["placed_at"] <= record["started_at"] <= frozen_at, name
        assert frozen_at <= record["ended_at"] <= gone_at, name
        assert not {"peak_memory_bytes", "peak_cpu_cores"} & record.keys(), name
    assert found["direct"]["mode"] == "direct"
    assert found["direct"]["label"] == direct

    passed, node = found["passes"], api.get("v1", "Node", passing["spec"]["nodeName"])["metadata"]
    assert passed["mode"] == "container"
    assert passed["label"] == RUNNER
    assert passed["node"] == node["name"]
    assert passed["instance_type"] == node["labels"]["node.kubernetes.io/instance-type"]
    assert passed["capacity_type"] == node["labels"]["karpenter.sh/capacity-type"]
    assert [pod["node_id"] == node["uid"] for pod in passed["pods"]] == [False, True]
    assert passed["pods"][1]["cpu_cores"] == int(only(passing["spec"]["containers"])["resources"]["requests"]["cpu"])
    eventually(lambda: node["uid"] in [each["id"] for each in records(s3, bucket_of(contained), "open/nodes")])
    assert set(Counter(each["runner"] for each in records(s3, bucket_of(contained), "jobs")).values()) == {1}
    assert [gap for gap in records(s3, bucket_of(contained), "gaps") if gap["ended_at"] >= frozen_at] == []
    # A pod makes its first tables a minute after its start, which shows that the image can.
    eventually(lambda: keys(s3, bucket_of(contained), "v1/tables/"), FIVE_MINUTES, 1)


def test_its_role_may_write_records_but_delete_none(contained):
    policies = policies_of(aws(contained.stack, "iam"), role=bucket_of(contained))
    bucket = f"arn:aws:s3:::{bucket_of(contained)}"
    assert allows(policies, Request("s3:ListBucket", bucket))
    for key in ("state/checkpoint.json.gz", "v1/open/jobs.jsonl.gz"):
        verbs = ("Get", "Put", "Delete")
        assert [verb for verb in verbs if allows(policies, Request(f"s3:{verb}Object", f"{bucket}/{key}"))] == [
            "Get",
            "Put",
        ]
