"""Uploads and downloads, whole, cut off and malformed."""

from contextlib import ExitStack

import httpx
import pytest
from werkzeug import Response

from support.actions_cache import (
    CACHE_SERVICE,
    HTTP,
    LOOK_UP,
    MIB,
    Client,
    block_list,
    half_sent,
    new_repository,
    put,
    replica,
    save_blocks,
)
from support.live import eventually

pytestmark = pytest.mark.xdist_group("actions-cache")

LIMIT = 2**28


class TestAnEntryNeverChanges:
    def test_its_key_cannot_be_saved_again(self, job, new_job):
        job.save("key")
        answer = new_job().call("CreateCacheEntry", "key")
        assert answer.status_code == 409
        assert answer.json()["code"] == "already_exists"

    def test_its_upload_url_is_of_no_more_use(self, job):
        url = save_blocks(job, "key", [b"one", b"two"])
        put(url, b"bad", comp="block", blockid="0")
        assert put(url, b"longer", comp="block", blockid="1").status_code == 409
        assert put(url, block_list("10"), comp="blocklist").status_code == 409
        assert put(url, b"whole").status_code == 409
        assert job.restore("key") == b"onetwo"

    def test_the_first_of_two_jobs_to_finalize_wins(self, new_job):
        first, second = new_job(), new_job()
        put(second.begin("key"), b"second").raise_for_status()
        first.save("key", b"first")
        assert second.finalize("key", 6).json() == first.finalize("key", 5).json()
        assert second.restore("key") == b"first"

    @pytest.mark.parametrize(("conflicts", "status"), [(2, 200), (3, 503)])
    def test_a_write_that_s3_finds_in_conflict_is_tried_three_times(self, job, s3, conflicts, status):
        put(job.begin("key"), b"a").raise_for_status()
        answers = iter([Response("<Error><Code>ConditionalRequestConflict</Code></Error>", 409)] * conflicts)
        s3.trouble = lambda request: "If-None-Match" in request.headers and next(answers, None)
        assert job.finalize("key", 1).status_code == status

    def test_a_client_may_repeat_each_call(self, job):
        url = job.save("key", b"once")
        assert put(url, b"once").status_code == 201
        assert job.finalize("key", 4).json()["ok"]
        assert job.restore("k") == b"once"


class TestCutUploads:
    def test_a_cut_body_leaves_no_entry_and_does_not_hold_the_key(self, job, new_job, s3):
        url, calls = job.begin("key"), []
        s3.trouble = lambda request: calls.append(request.method)
        with half_sent(url, MIB):
            eventually(lambda: "PUT" in calls, pause=0.01)
        # The service asks S3 whether the block arrived.
        eventually(lambda: "HEAD" in calls, pause=0.01)
        assert [job.finalize("key", size).status_code for size in (1024, MIB)] == [404, 404]
        assert job.restore("key") is None
        new_job().save("key", b"whole")
        assert job.restore("key") == b"whole"

    def test_only_a_whole_upload_of_the_stated_size_becomes_an_entry(self, job):
        url = job.begin("key")
        put(url, b"one", comp="block", blockid="0").raise_for_status()
        assert job.finalize("key", 3).status_code == 404
        assert put(url, block_list("01"), comp="blocklist").headers["x-ms-error-code"] == "InvalidBlockList"
        put(url, block_list("0"), comp="blocklist").raise_for_status()
        assert job.finalize("key", 6).status_code == 400
        assert job.restore("key") is None

    def test_a_killed_replica_leaves_no_entry_and_another_can_finish_the_upload(self, job, s3, github, tmp_path):
        calls = []
        with replica(s3.url, github.url, tmp_path / "log") as doomed:
            url = Client(doomed.url, job.token).begin("key")
            put(url, b"one", comp="block", blockid="0").raise_for_status()
            s3.trouble = lambda request: calls.append(request.method)
            with half_sent(url, MIB, comp="block", blockid="1"):
                eventually(lambda: "PUT" in calls, pause=0.01)
                doomed.process.kill()
                doomed.process.wait()
        url = url.replace(doomed.url, job.url)
        assert put(url, block_list("01"), comp="blocklist").status_code == 400
        assert job.finalize("key", 3 + MIB).status_code == 404
        assert job.restore("key") is None

        put(url, bytes(MIB), comp="block", blockid="1").raise_for_status()
        put(url, block_list("01"), comp="blocklist").raise_for_status()
        job.finalize("key", 3 + MIB).raise_for_status()
        assert job.restore("key") == b"one" + bytes(MIB)


def test_beyond_an_hours_allowance_new_saves_go_to_github_and_open_uploads_end(s3, github, tmp_path):
    at_github = {"ok": True, "signed_upload_url": "of GitHub", "entry_id": "of GitHub"}
    for method in ("CreateCacheEntry", "FinalizeCacheEntryUpload"):
        github.answers[f"{CACHE_SERVICE}/{method}"] = 200, at_github
    with replica(s3.url, github.url, tmp_path / "log", MAX_REPOSITORY_BYTES=2 * MIB, MAX_BYTES=5 * MIB) as small:
        greedy, second, third = (Client(small.url, github.token(new_repository())) for _ in range(3))
        greedy.save("kept")
        url = greedy.begin("endless")
        # Each counts as a MiB, however small.
        statuses = [put(url, b"a", comp="block", blockid=str(number)).status_code for number in range(4)]
        assert statuses == [201, 201, 201, 403]
        assert put(url, block_list("0"), comp="blocklist").status_code == 403
        assert greedy.begin("next") == "of GitHub"
        assert greedy.finalize("next", 1).json() == at_github
        assert greedy.restore("kept") == b"content"

        second.save("key")
        assert second.restore("key") == b"content"
        assert third.begin("key") == "of GitHub"


class TestBadInput:
    @pytest.mark.parametrize(
        ("key", "fields", "says"),
        [
            ("", {}, "key must be text of 1 to 512"),
            ("k" * 513, {}, "key must be text of 1 to 512"),
            ("\ud800", {}, "key must be text"),
            ("key", {"version": 1}, "version must be text"),
            ("key", {"restore_keys": ["k"] * 11}, "at most 10 keys"),
            ("key", {"restore_keys": [None]}, "a restore key must be text"),
        ],
        ids=range(6),
    )
    def test_a_bad_field_is_named(self, job, key, fields, says):
        answer = job.call("GetCacheEntryDownloadURL", key, **fields)
        assert answer.status_code == 400
        assert says in answer.json()["msg"]

    @pytest.mark.parametrize(("body", "status"), [("{", 400), ("[" * 10**5, 400), (" " * 2 * MIB, 413)], ids=range(3))
    def test_a_body_that_is_no_small_object_is_refused(self, job, body, status):
        headers = {"Authorization": f"Bearer {job.token}", "Content-Type": "application/json"}
        assert HTTP.post(job.url + LOOK_UP, content=body, headers=headers).status_code == status

    @pytest.mark.parametrize("body", ["<", "<Other/>", '<!DOCTYPE a [<!ENTITY b "c">]><BlockList/>'])
    def test_a_list_of_blocks_must_be_plain_xml(self, job, body):
        assert put(job.begin("key"), body, comp="blocklist").headers["x-ms-error-code"] == "InvalidXmlDocument"

    def test_an_upload_needs_a_known_form_and_a_length(self, job):
        url = job.begin("key")
        assert put(url, b"a", comp="appendblock").status_code == 400
        assert put(url, iter([b"a"])).status_code == 411

    def test_a_block_that_would_pass_the_limit_is_refused_before_it_is_sent(self, job):
        url = job.begin("key")
        put(url, b"a", comp="block", blockid="0").raise_for_status()
        with half_sent(url, LIMIT, comp="block", blockid="1") as connection:
            assert b" 413 " in connection.recv(100)

    def test_a_list_of_blocks_is_held_to_the_limit(self, job):
        url = job.begin("key")
        put(url, bytes(MIB), comp="block", blockid="0").raise_for_status()
        assert "at most 268,435,456 bytes" in put(url, block_list("0" * 257), comp="blocklist").text
        assert put(url, block_list("0" * 256), comp="blocklist").status_code == 201


class TestDownloads:
    @pytest.fixture
    def url(self, job):
        save_blocks(job, "key", [b"abc", b"", b"defg", b"h"])
        return job.look_up("key")["signed_download_url"]

    def test_a_range_may_span_blocks(self, url):
        for wanted, content, told in [("2-4", b"cde", "2-4"), ("3-", b"defgh", "3-7"), ("7-99", b"h", "7-7")]:
            answer = HTTP.get(url, headers={"Range": f"bytes={wanted}"})
            assert answer.content == content
            assert answer.headers["Content-Range"] == f"bytes {told}/8"
        assert HTTP.get(url, headers={"Range": "bytes=8-"}).status_code == 416
        assert HTTP.head(url).headers["Content-Length"] == "8"

    def test_a_cut_from_s3_is_mended_where_it_was(self, url, s3):
        cut = Response(iter([b"d"]), 206, {"Content-Length": "4", "Connection": "close"})
        s3.trouble = lambda request: request.headers.get("Range") == "bytes=0-3" and cut
        assert HTTP.get(url).content == b"abcdefgh"

    def test_a_download_that_cannot_be_finished_is_cut_and_not_padded(self, url, s3):
        s3.trouble = lambda request: request.headers.get("Range") == "bytes=0-3" and Response(status=500)
        with pytest.raises(httpx.TransportError):
            HTTP.get(url)

    @pytest.mark.slow
    def test_jobs_that_do_not_read_cannot_hold_up_another(self, job, url):
        upload = job.begin("large")
        put(upload, bytes(8 * MIB), comp="block", blockid="0").raise_for_status()
        put(upload, block_list("0" * 16), comp="blocklist").raise_for_status()
        job.finalize("large", 128 * MIB).raise_for_status()
        large = job.look_up("large")["signed_download_url"]
        with ExitStack() as stalled:
            # The first two take all the memory for fetching ahead.
            for _ in range(3):
                assert stalled.enter_context(HTTP.stream("GET", large)).status_code == 200
            assert HTTP.get(url).content == b"abcdefgh"
