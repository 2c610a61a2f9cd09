"""Reading made-up ledgers: from moto's S3, from folders, and with damage."""

import gzip
import json
import os
import zlib

import duckdb
import pytest

from osdc_config import Workspace
from osdc_deploy import DeployError, usage
from support import only
from support.capacity import workspace
from support.made_up_ledger import job, moment, node, objects, pod, roll, store
from support.wheel_cache import moto_s3

KEY = "v1/jobs/day=2026-03-01/damaged.jsonl.gz"
TABLE = "v1/tables/jobs/day=2026-03-01/all.parquet"


def line(name="other", **changes):
    return json.dumps(job(name, "a", 0, 1) | changes).encode()


def test_each_damaged_or_newer_record_is_named_and_the_rest_are_read(ledger, report):
    faults = {
        line()[:50]: "not a JSON object",
        b"[1]": "not a JSON object",
        b'{"version": 1, "id": "\xff"}': "not a JSON object",
        line(version=2, pods="another shape"): "newer version",
        line(id=None): "no id",
        line(ended_at=None): "no ended_at",
        line(started_at="01/03/2026 10:00"): "started_at is not a time",
        line(requested_at="1970-01-01T00:00:00Z"): "requested_at is not a time",
        line(started_at=moment(5)): "ends before it begins",
        line(peak_memory_bytes="4Gi"): "peak_memory_bytes is not an amount",
        line(peak_cpu_cores=float("nan")): "peak_cpu_cores is not an amount",
        line(pods=[pod("a", 0, 1, cores=-4)]): "one of its pods",
    }
    lines = [line("first", a_later_field={"x": 1}), *faults, line("last", started_at="2026-03-01T02:30:00+02:00")]
    folder = store(ledger(jobs=[job("one", "a", 0, 1)]), {KEY: gzip.compress(b"\n".join(lines))})
    for found in (report(folder), report(roll(folder))):
        assert (found.all_jobs.jobs, found.all_jobs.minutes) == (3, 150)
        assert [(each["object"], each["record"]) for each in found.problems] == [(KEY, n) for n in range(2, 14)]
        for each, words in zip(found.problems, faults.values(), strict=True):
            assert words in each["problem"]
        assert KEY in str(found)


def test_each_damaged_object_is_named_and_only_a_short_one_is_used(ledger, report):
    def stored(name):
        return gzip.compress(line(name) + b"\n", compresslevel=0)

    contents = {
        "cut short": stored("short")[:-4],
        "damaged or not gzipped": stored("flipped").replace(b"acme", b"acne"),
        "not gzipped": line("plain"),
        "a line of over 1 MiB": gzip.compress(b"x" * 2**22),
        "empty": b"",
    }
    damaged = {f"v1/jobs/day=2026-03-01/{n}.jsonl.gz": content for n, content in enumerate(contents.values())}
    elsewhere = dict.fromkeys(["v2/jobs/x.gz", "v1/jobs/day=2026-13-01/x.jsonl.gz", "state/x", "v1/.DS_Store"], b"x")
    found = report(store(roll(store(ledger(jobs=[job("one", "a", 0, 1)]), damaged)), elsewhere))
    assert only(found.rows).jobs == 2
    problems = {each["object"]: each["problem"] for each in found.problems}
    assert "newer version" in problems.pop("v2/")
    assert "not in a folder such as" in problems.pop("v1/jobs/day=2026-13-01/x.jsonl.gz")
    assert problems.keys() == damaged.keys()
    for key, words in zip(damaged, contents, strict=True):
        assert words in problems[key]


def test_a_folder_that_is_no_ledger_is_refused(report, tmp_path):
    with pytest.raises(DeployError, match="has no folder v1"):
        report(tmp_path)


def test_a_cluster_without_the_module_is_told_to_add_it(tmp_path):
    with pytest.raises(DeployError, match="Add job-ledger to its modules"):
        usage(workspace(tmp_path / "workspace"), "demo")


def test_a_table_stands_for_its_objects_and_each_record_counts_once_however_far_it_has_come(ledger, report):
    one, two, three = job("one", "a", 0, 1), job("two", "a", 0.5, 1), job("three", "a", 1, 2)
    folder = ledger(jobs=[one], nodes=[node("a", 0, 4)])
    # One object has grown since the table was made, another is new, and the list of what is open is out of date.
    store(folder, objects(jobs=[one, two, three, job("one", "a", 0, None, seen_at=0.5)]))
    before, after = report(folder), report(roll(folder))
    for file in folder.glob("v1/*/day=*/*.jsonl.gz"):
        file.write_bytes(bytes(file.stat().st_size))
    for found in (before, after, report(folder)):
        assert found.problems == []
        assert (found.all_jobs.jobs, found.all_jobs.running) == (3, 0)
        assert found.all_jobs.usd == pytest.approx(1.25)


def test_a_wrong_record_in_a_table_is_named_by_its_row(ledger, report):
    wrong = [job("newer", "a", 25, 26, version=2), job("negative", "a", 25, 26, pods=[pod("a", 25, 26, cores=-4)])]
    found = report(ledger(jobs=[job("one", "a", 0, 1), job("two", "a", 25, 26), *wrong], nodes=[node("a", 0, 26)]))
    assert found.all_jobs.jobs == 2
    assert found.all_jobs.usd == pytest.approx(1)
    table = TABLE.replace("03-01", "03-02")
    assert [(each["object"], each["record"]) for each in found.problems] == [(table, 2), (table, 3)]


@pytest.mark.parametrize(
    "damage",
    [lambda content: content.replace(b"acme", b"acne"), lambda content: content[:-100], lambda content: b""],
    ids=["a flipped bit", "cut short", "empty"],
)
def test_a_damaged_table_is_named_and_its_objects_are_read_instead(ledger, report, damage):
    folder = ledger(jobs=[job("one", "a", 0, 1)])
    found = report(store(folder, {TABLE: damage((folder / TABLE).read_bytes())}))
    assert (only(found.rows).key, found.all_jobs.jobs) == ("acme/app", 1)
    assert only(found.problems)["object"] == TABLE
    assert "it is damaged" in only(found.problems)["problem"]


def test_a_newer_table_is_named_and_its_objects_are_read_instead(ledger, report):
    folder = ledger(jobs=[job("one", "a", 0, 1)])
    about = {"osdc_version": "2", "osdc_checksum": "crc32:00000000"}
    duckdb.execute(f"COPY (SELECT 1 AS another_shape) TO ? (KV_METADATA {about})", [str(folder / TABLE)])
    content = (folder / TABLE).read_bytes()
    found = report(store(folder, {TABLE: content.replace(b"crc32:00000000", b"crc32:%08x" % zlib.crc32(content))}))
    assert found.all_jobs.jobs == 1
    assert "newer version" in only(found.problems)["problem"]


@pytest.mark.slow
def test_the_bucket_is_read(root):
    opened = Workspace(root)
    bucket = f"{opened.cluster('demo').cluster_name}-job-ledger"
    jobs, nodes = [job("one", "a", 0, 1), job("two", "a", 1, 2)], [node("a", 0, None, seen_at=3)]
    with moto_s3() as s3:
        environ = {**os.environ, "AWS_ENDPOINT_URL": s3.meta.endpoint_url}
        with pytest.raises(DeployError, match=f"there is no bucket {bucket}"):
            usage(opened, "demo", environ=environ)
        s3.create_bucket(Bucket=bucket)
        for key, content in objects(jobs=jobs, nodes=nodes).items():
            s3.put_object(Bucket=bucket, Key=key, Body=content)
        found = usage(opened, "demo", environ=environ)
    assert (found.source, found.all_jobs.jobs, found.total_usd) == (f"s3://{bucket}", 2, 3)
