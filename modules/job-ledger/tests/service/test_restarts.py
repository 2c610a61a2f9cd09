"""Kills, rollouts, and trouble with S3 or the API server."""

import json
import ssl
from functools import partial
from pathlib import Path

import httpx
from werkzeug import Response

from support import only
from support.arc import POD, RUNNERS, name_of
from support.job_ledger import CHECKPOINT, keys
from support.live import eventually, scrape
from support.runs import Run, now, serving_tls


def forgetful_api_server(installed):
    """A proxy that stands in for the minutes after which the real one refuses to go on from an old position."""
    real, listed = f"https://127.0.0.1:{installed.variables['KUBERNETES_SERVICE_PORT']}", set()
    trust = ssl.create_default_context(cafile=Path(installed.variables["SERVICE_ACCOUNT_DIR"], "ca.crt"))

    def relay(path, headers):
        with httpx.stream("GET", real + path, headers=headers, verify=trust, trust_env=False, timeout=60) as response:
            yield b""
            yield from response.iter_bytes()

    def answer(request):
        if "watch" in request.args and request.path not in listed:
            return Response(json.dumps({"type": "ERROR", "object": {"code": 410, "message": "too old"}}) + "\n")
        listed.add(request.path)
        return Response(relay(request.full_path, {"Authorization": request.headers["Authorization"]}))

    return serving_tls(installed.authority, answer)


def test_changes_that_the_api_server_has_forgotten_are_a_gap(books, fleet, installed):
    books.start()
    vanishes, survives = Run(fleet), Run(fleet)
    eventually(lambda: len([each for each in books.read("open/jobs") if "started_at" in each]) == 2)
    books.wait_for_a_write()
    books.kill()
    killed_at = now()
    missed = Run(fleet, "direct")
    for run in (vanishes, missed):
        run.finish("Succeeded")
    eventually(lambda: not fleet.api.get(*POD, name_of(vanishes.job), RUNNERS))
    fleet.delete(vanishes.node)
    restarted_at = now()
    with forgetful_api_server(installed) as books.variables["KUBERNETES_SERVICE_PORT"]:
        books.start()
        survives.finish("Failed")
        gap, lost, kept = only(eventually(books.outages)), books.job(vanishes), books.job(survives)
    assert gap["reason"] == "ledger-down"
    assert gap["started_at"] <= killed_at <= restarted_at <= gap["ended_at"]
    assert lost["ended_in_gap"] is True
    assert lost["repository"] == "acme/web"
    assert gap["started_at"] <= lost["ended_at"] <= killed_at
    assert not {"result", "cause"} & lost.keys()
    assert kept["result"] == "failed"
    assert "ended_in_gap" not in kept
    assert books.one("nodes", name=name_of(vanishes.node))["ended_in_gap"] is True
    assert books.read("jobs", runner=missed.name) == []


def test_kills_in_the_middle_of_a_write_and_lost_answers_lose_and_double_nothing(books, fleet, s3):
    def kill_the_writer(request, answer, arrives):
        if request.method != "PUT" or "/v1/jobs/" not in request.path:
            return answer()
        s3.trouble, given = None, answer() if arrives else Response(status=500)
        books.process.kill()
        return given

    def lose_the_answer(request, answer):
        given = answer()
        return Response(status=403) if request.method == "PUT" and given.status_code == 200 else given

    runs = [Run(fleet, "direct") for _ in range(3)]
    books.start()
    for run, arrives in zip(runs, (False, True), strict=False):
        s3.trouble = partial(kill_the_writer, arrives=arrives)
        run.finish("Succeeded")
        books.process.wait(60)
        books.start()
    s3.trouble = lose_the_answer
    runs[-1].finish("Succeeded")
    eventually(lambda: books.log.read_text().count("cannot write to the bucket") > 3)
    s3.trouble = None
    books.job(runs[-1])
    assert [each["runner"] for each in books.read("jobs")] == [run.name for run in runs]


def test_a_second_process_takes_over_and_the_first_stands_down(books, fleet):
    old, run = books.start(), Run(fleet)
    books.start()
    run.finish("Succeeded")
    assert old.wait(60) == 0
    assert books.job(run)["result"] == "succeeded"
    books.stop()


def test_an_emptied_bucket_stays_empty_so_that_it_can_be_removed(books, fleet):
    books.start()
    books.s3.delete_object(Bucket=books.bucket, Key=keys(books.s3, books.bucket)[0])
    eventually(lambda: "being emptied" in books.log.read_text())
    for key in keys(books.s3, books.bucket):
        books.s3.delete_object(Bucket=books.bucket, Key=key)
    Run(fleet, "direct").finish("Succeeded")
    ended = 'osdc_jobs_ended_total{cause="",label="small",result="succeeded"}'
    eventually(lambda: scrape(books.process.port).get(ended))
    books.stop()
    assert keys(books.s3, books.bucket) == []


def test_damage_stops_nothing_and_a_newer_state_is_left_alone(books, fleet):
    day, hour = now()[:10], now()[11:13]
    damaged = f"v1/jobs/day={day}/{hour}-000.jsonl.gz"
    for key in (CHECKPOINT, damaged):
        books.s3.put_object(Bucket=books.bucket, Key=key, Body=b"not gzip")
    books.start()
    Run(fleet, "direct").finish("Succeeded")
    eventually(lambda: len(keys(books.s3, books.bucket, "v1/jobs")) == 2)
    assert books.s3.get_object(Bucket=books.bucket, Key=damaged)["Body"].read() == b"not gzip"
    books.stop()
    books.rewrite_state(lambda stored: stored.update(format=2))
    assert books.launch().wait(60) == 1
    assert "has format 2" in books.log.read_text()
