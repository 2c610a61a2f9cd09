"""What `usage` makes of the ledger's own bucket, and what a job can do about that."""

import io
import json
import os
import time

import pytest
from arro3.io import read_parquet, write_ndjson
from werkzeug import Response

from osdc_deploy import usage
from support import consumer, only
from support.arc import POD, RUNNERS, name_of
from support.job_ledger import keys
from support.live import eventually
from support.runs import IDENTITY, Run, add_node, container, job_runs_out_of_memory, now


@pytest.fixture
def report(books, s3, tmp_path):
    modules = ["karpenter", "arc", "job-ledger"]
    workspace = consumer(tmp_path / "workspace", modules=modules, job_ledger={"bucket_name": books.bucket})
    return lambda: usage(workspace, "demo", by="workflow", environ={**os.environ, "AWS_ENDPOINT_URL": s3.url})


def in_tables(books, kind):
    """The records as JSON again."""
    lines = io.BytesIO()
    for key in keys(books.s3, books.bucket, f"v1/tables/{kind}"):
        write_ndjson(read_parquet(books.s3.get_object(Bucket=books.bucket, Key=key)["Body"].read()), lines)
    return [json.loads(line) for line in lines.getvalue().splitlines()]


def test_usage_says_the_same_after_a_kill_in_the_middle_of_a_roll_and_once_it_is_done(books, fleet, s3, report):
    def kill_the_writer(request, answer):
        if request.method != "PUT" or "/v1/tables/jobs/" not in request.path:
            return answer()
        s3.trouble = None
        books.process.kill()
        return Response(status=500)

    passes, killed, runs_on = Run(fleet), Run(fleet), Run(fleet, "docker")
    books.start()
    # Times are in whole seconds.
    time.sleep(1)
    passes.finish("Succeeded")
    job_runs_out_of_memory(killed)
    fleet.delete(passes.node)
    books.job(passes)
    books.job(killed)
    books.one("nodes", name=name_of(passes.node))
    books.one("open/jobs", runner=runs_on.name)
    books.kill()
    s3.trouble = kill_the_writer
    books.launch().wait(60)
    reports = [report()]
    books.launch()
    for kind in ("gaps", "jobs", "nodes"):
        eventually(lambda kind=kind: in_tables(books, kind) == books.read(kind))
    reports.append(report())

    for found in reports:
        row = only(found.rows)
        assert found.problems == []
        assert (row.key, row.jobs, row.running) == ("acme/web: ci.yml", 2, 1)
        assert row.causes == {"out-of-memory": 1}
        assert row.usd > 0
        assert row.usd + found.known_idle_usd == pytest.approx(found.known_total_usd)
        assert row.github_usd > 0


def single_use_node(fleet, name):
    """With its NodeClaim."""
    labels = {"karpenter.sh/nodepool": "a", "osdc.io/single-use": "true"}
    claim, instance = fleet.claim(name, labels=labels), {"providerID": f"aws:///a/{name}"}
    fleet.set_status(claim, **instance)
    return add_node(fleet, name, spec=instance), claim


def test_jobs_that_fake_an_early_end_pay_for_all_of_their_nodes(books, fleet, report):
    nodes, claims = zip(*(single_use_node(fleet, f"single-{number}") for number in range(3)), strict=True)
    books.start()
    # Both act before ARC's listener has named them. One says that it is done, and one has ARC replace its pod.
    done, replaced = (Run(fleet, "docker", identity=None, node=node) for node in nodes[:2])
    done.report("Succeeded")
    replaced.kill(replaced.agent)
    fleet.delete(replaced.agent)
    replaced.node = nodes[2]
    replaced.agent = replaced.add_agent()
    # For longer than the ledger waits for any other fact.
    for _ in range(9):
        books.wait_for_a_write()
    for run in (done, replaced):
        fleet.set_status(run.runner, **IDENTITY)
        run.remove()
    for each in (*nodes, *claims):
        fleet.delete(each)
    for node in nodes:
        books.one("nodes", name=name_of(node))
    assert books.job(done)["self_reported"] is True
    books.job(replaced)

    found = report()
    single_use = only(each for each in found.pools if each["pool"] == "a")
    assert only(found.rows).key == "acme/web: ci.yml"
    assert only(found.rows).usd == pytest.approx(single_use["usd"])
    assert single_use["nodes"] == 3
    assert single_use["idle_usd"] == 0


def test_a_job_is_not_charged_for_an_idle_runner_and_cannot_move_its_own_end(books, fleet):
    books.start()
    run = Run(fleet, "docker", identity=None)
    # Idle for three cycles and more, in whole seconds.
    time.sleep(2)
    asked = now()
    fleet.set_status(run.runner, **IDENTITY)
    # What root on the node could say, as its kubelet.
    fleet.patch(run.node, metadata={"labels": {"node.kubernetes.io/instance-type": "t3.nano"}})
    planted = {"labels": {"runner-pod": run.name}, "annotations": {"kubernetes.io/config.mirror": "a"}}
    spec = {"nodeName": name_of(run.node), "containers": [container("job", "64", "1Gi")]}
    fleet.add(POD, f"{run.name}-mirror", RUNNERS, spec=spec, **planted)
    long_ago = {"startedAt": "2020-01-01T00:00:00Z", "finishedAt": "2020-01-01T00:00:01Z"}
    run.report("Succeeded\nrepository=other/team", **long_ago)
    record = books.job(run)
    assert record["warm"] is True
    assert asked <= record["requested_at"] == record["started_at"] <= record["ended_at"]
    assert only(record["pods"])["from"] == record["requested_at"]
    assert record["instance_type"] == "m7i.large"
    assert record["repository"] == "acme/web"
