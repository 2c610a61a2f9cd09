"""What the records of jobs and nodes hold."""

import time
from contextlib import contextmanager

import pytest
import trustme
from werkzeug import Response

from osdc_generators import kube
from support import only
from support.arc import RUNNERS, name_of
from support.live import eventually
from support.runs import GIB, IDENTITY, Run, add_node, now, serving_tls


def test_a_job_is_open_until_it_ends_and_its_record_has_what_it_held(books, fleet):
    books.start()
    node = add_node(fleet, labels={"karpenter.sh/capacity-type": "spot"})
    run, docker, idle = Run(fleet, node=node), Run(fleet, "docker"), Run(fleet, "direct", identity=None)
    assert "ended_at" not in books.one("open/jobs", runner=run.name)
    before = now()
    for each, result in ((idle, None), (run, "Succeeded"), (docker, "Succeeded")):
        each.finish(result)
    record = books.job(run)

    times = [record.pop(f"{name}_at") for name in ("requested", "assigned", "placed", "started", "ended")]
    assert times == sorted(times)
    assert times[0] == run.runner["metadata"]["creationTimestamp"]
    assert before <= times[-1] <= now()
    agent, job = record.pop("pods")
    assert record == {
        "version": 1,
        "id": run.runner["metadata"]["uid"],
        "repository": "acme/web",
        "workflow": "ci.yml",
        "workflow_ref": IDENTITY["jobWorkflowRef"],
        "job": IDENTITY["jobDisplayName"],
        "job_id": "job-7",
        "run_id": 12345678901,
        "attempt": 2,
        "label": "small",
        "mode": "container",
        "runner": run.name,
        "node": name_of(node),
        "node_id": books.one("open/nodes", name=name_of(node))["id"],
        "instance_type": "m7i.large",
        "capacity_type": "spot",
        "result": "succeeded",
        "self_reported": False,
    }
    assert (agent["cpu_cores"], agent["memory_bytes"], agent["gpus"]) == (0.75, GIB, 0)
    assert (job["cpu_cores"], job["memory_bytes"], job["node_id"]) == (4.5, 15 * GIB, record["node_id"])
    assert job["from"] == times[2]
    assert job["until"] >= before
    with_daemon = books.job(docker)
    assert with_daemon["mode"] == "docker"
    assert with_daemon["self_reported"] is True
    assert only(with_daemon["pods"])["cpu_cores"] == 1.75
    eventually(lambda: books.read("open/jobs") == [])
    assert books.read("jobs", runner=idle.name) == []


def test_a_node_lives_as_long_as_its_claim_and_one_that_never_joins_is_recorded(books, fleet):
    books.start()
    labels = {
        "node.kubernetes.io/instance-type": "g5.xlarge",
        "karpenter.sh/capacity-type": "reserved",
        "karpenter.sh/nodepool": "g5-single",
        "topology.kubernetes.io/zone": "us-east-2a",
        "osdc.io/single-use": "true",
    }
    times = {"Launched": "2020-01-01T00:00:00Z", "Initialized": "2020-01-01T00:01:30Z"}
    conditions = [
        {"type": kind, "status": "True", "reason": kind, "message": "", "lastTransitionTime": at}
        for kind, at in times.items()
    ]
    claim, stillborn = fleet.claim("joins", labels=labels), fleet.claim("stillborn", labels=labels)
    room = {"cpu": "3", "memory": "6Gi", "nvidia.com/gpu": "1"}
    fleet.set_status(claim, providerID="aws:///a/i-1", conditions=conditions, allocatable=room)
    fleet.set_status(stillborn, providerID="aws:///a/i-2", conditions=conditions[:1])
    node = add_node(fleet, spec={"providerID": "aws:///a/i-1"})
    fleet.delete(node)
    fleet.delete(stillborn)
    assert "ready_at" not in books.one("nodes", id=stillborn["metadata"]["uid"])
    assert books.read("nodes", name=name_of(node)) == []
    before = now()
    books.wait_for_a_write()
    books.kill()
    fleet.delete(claim)
    books.start()
    record = books.one("nodes", name=name_of(node))
    assert record.pop("launched_at") <= record.pop("ended_at") <= now()
    assert record == {
        "version": 1,
        "id": record["id"],
        "name": name_of(node),
        "instance_type": "g5.xlarge",
        "capacity_type": "reserved",
        "zone": "us-east-2a",
        "pool": "g5-single",
        "single_use": True,
        "ready_at": times["Initialized"],
        "cpu_cores": 1.93,
        "memory_bytes": 7 * GIB,
        "gpus": 1,
    }
    assert books.one("gaps", reason="first-start")["ended_at"] <= before


def test_nodes_that_go_together_after_a_quiet_time_all_end_then(books, fleet):
    nodes = [add_node(fleet) for _ in range(4)]
    books.start()
    # Times are in whole seconds.
    time.sleep(2)
    before = now()
    for node in nodes:
        fleet.delete(node)
    assert min(books.one("nodes", name=name_of(node))["ended_at"] for node in nodes) >= before


def test_an_instance_that_joins_again_has_a_record_for_each_life(books, fleet):
    books.start()
    for _ in range(2):
        node = add_node(fleet, spec={"providerID": "aws:///a/i-1"})
        fleet.delete(node)
        assert books.one("nodes", name=name_of(node))["id"] == node["metadata"]["uid"]


@contextmanager
def kubelet(fleet, authority, answer):
    """A node whose kubelet is a stand-in, which gives each request to `answer`."""
    with serving_tls(authority, lambda request: Response(answer(request))) as port:
        address = [{"type": "InternalIP", "address": "127.0.0.1"}]
        yield add_node(fleet, addresses=address, daemonEndpoints={"kubeletEndpoint": {"Port": port}})


def test_peaks_come_from_the_pods_own_kubelet_which_gets_a_token_for_metrics_only(books, fleet, installed, api):
    asked, runs = [], {}
    memory, cpu_seconds = [GIB, 3 * GIB, 2 * GIB], [10, 50, 60]

    def metrics(request):
        if len(runs) < 3:
            return ""
        asked.append(request)
        step, lines = min(len(asked), 3) - 1, []
        for pod in (f"{runs['measured'].name}-workflow", runs["elsewhere"].name):
            labels, at = f'{{namespace="{RUNNERS}",pod="{pod}"}}', 1_700_000_000_000 + step * 10_000
            lines.append(f"pod_memory_working_set_bytes{labels} {memory[step]:e} {at}")
            lines.append(f"pod_cpu_usage_seconds_total{labels} {cpu_seconds[step]} {at}")
        # The second would make a reader take the record for damaged, and leave the job's cost out.
        nonsense = 2e15 if step else 0
        labels = f'{{namespace="{RUNNERS}",pod="{runs["nonsense"].name}"}}'
        lines.append(f"pod_memory_working_set_bytes{labels} {nonsense} {at}")
        return "\n".join(lines)

    books.start()
    with kubelet(fleet, installed.authority, metrics) as node, kubelet(fleet, trustme.CA(), asked.append) as unknown:
        runs["measured"], runs["nonsense"] = Run(fleet, node=node), Run(fleet, "direct", node=node)
        elsewhere = Run(fleet, "direct", node=unknown)
        eventually(lambda: len([each for each in books.read("open/jobs") if "started_at" in each]) == 3)
        runs["elsewhere"] = elsewhere
        eventually(lambda: len(asked) > 3)
    for run in runs.values():
        run.finish("Succeeded")
    measured = books.job(runs["measured"])
    assert measured["peak_memory_bytes"] == pytest.approx(3 * GIB, rel=1e-6)
    assert measured["peak_cpu_cores"] == 4
    for name in ("nonsense", "elsewhere"):
        assert not {"peak_memory_bytes", "peak_cpu_cores"} & books.job(runs[name]).keys()

    assert {(request.path, request.host) for request in asked} == {("/metrics/resource", asked[0].host)}
    review = kube.manifest("authentication.k8s.io/v1", "TokenReview", "", spec={"token": asked[0].authorization.token})
    sampler = api.create(review)["status"]["user"]["username"]

    def may(user, resource, subresource=""):
        attributes = {"verb": "get" if subresource else "list", "resource": resource, "subresource": subresource}
        spec = {"user": user, "resourceAttributes": attributes | {"namespace": RUNNERS if resource != "nodes" else ""}}
        return api.create(kube.manifest("authorization.k8s.io/v1", "SubjectAccessReview", "", spec=spec))["status"]

    assert may(sampler, "nodes", "metrics")["allowed"]
    assert not may(sampler, "pods")["allowed"]
    for user in (sampler, "system:serviceaccount:job-ledger:job-ledger"):
        assert not may(user, "nodes", "proxy")["allowed"]
        assert not may(user, "secrets")["allowed"]
