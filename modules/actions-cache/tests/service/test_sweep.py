"""What the sweep deletes, and what it keeps."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from werkzeug import Response

from actions_cache import layout
from actions_cache.errors import Unavailable
from actions_cache.sweep import sweep
from support.actions_cache import (
    BUCKET,
    HTTP,
    MAIN,
    MIB,
    Client,
    environment,
    new_repository,
    put,
)
from support.live import eventually

pytestmark = pytest.mark.xdist_group("actions-cache")

DAY = timedelta(days=1)
LIMITS = {"unused_for": DAY, "repository_bytes": MIB, "all_bytes": 10 * MIB}


class TestSweep:
    @pytest.fixture(autouse=True)
    def _empty(self, bucket):
        bucket.delete(each.name for each in bucket.objects(""))

    def test_it_sees_past_the_first_page_of_a_listing(self, bucket, s3):
        for name in "abc":
            s3.client.put_object(Bucket=BUCKET, Key=name)
        pages = [([each.name for each in page.objects], page.is_last) for page in bucket.pages("", first_size=1)]
        assert pages == [(["a"], False), (["b", "c"], True)]

    def test_it_fails_if_s3_keeps_an_object_although_it_answers_200(self, job, bucket, s3):
        job.save("old")
        kept = "<DeleteResult><Error><Key>a</Key><Code>AccessDenied</Code></Error></DeleteResult>"
        s3.trouble = lambda request: "delete" in request.args and Response(kept)
        with pytest.raises(Unavailable, match="did not delete 1 objects: AccessDenied"):
            sweep(bucket, datetime.now(UTC) + 2 * DAY, **LIMITS)

    def test_an_entry_expires_from_its_last_use_and_its_bytes_go_with_the_next_sweep(self, job, bucket):
        job.save("used")
        job.save("unused")
        url = job.look_up("unused")["signed_download_url"]
        # S3 tells the time in whole seconds.
        moment = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
        eventually(lambda: datetime.now(UTC) > moment, pause=0.02)
        job.match("used")

        sweep(bucket, moment + DAY, **LIMITS)
        assert job.match("unused") is None
        assert HTTP.get(url).content == b"content"
        sweep(bucket, moment + DAY, **LIMITS)
        assert HTTP.get(url).status_code == 404
        assert job.restore("used") == b"content"

    def test_an_upload_is_kept_only_while_it_may_still_become_an_entry(self, job, bucket):
        put(job.begin("key"), b"one", comp="block", blockid="0").raise_for_status()
        for hours, left in [(2, 1), (3, 0)]:
            sweep(bucket, datetime.now(UTC) + timedelta(hours=hours), **LIMITS)
            assert len(list(bucket.objects(layout.BLOBS))) == left

    def test_a_dead_replicas_marker_does_not_take_another_jobs_entry_with_it(self, job, repository, bucket):
        job.save("key")
        upload = layout.new_upload(0)
        bucket.write(layout.block(upload, ""), "x" * MIB)
        # It is listed last, and does not fit.
        marker = layout.marker(layout.space(repository, MAIN, job.version), "key", upload, 1)
        bucket.touch(marker)
        job.match("key")
        sweep(bucket, datetime.now(UTC), **LIMITS)
        assert bucket.size(marker) is None
        assert job.restore("key") == b"content"

    def test_the_command_holds_each_repository_to_its_size_with_unlisted_blocks_counted(self, job, github, s3):
        other = Client(job.url, github.token(new_repository()))
        other.save("key", bytes(6000))
        put(job.save("older", b"a"), bytes(6000), comp="block", blockid="hidden").raise_for_status()
        job.save("newer", bytes(6000))
        environ = environment(s3.url, UNUSED_DAYS=7, MAX_REPOSITORY_BYTES=10_000, MAX_BYTES=MIB)
        subprocess.run([sys.executable, "-m", "actions_cache", "sweep"], env=environ, check=True)
        assert [job.match("older"), job.match("newer"), other.match("key")] == [None, "newer", "key"]

    def test_more_repositories_bring_no_more_room_and_the_largest_shrink_first(self, job, github, bucket):
        job.save("small", bytes(1000))
        large = [Client(job.url, github.token(new_repository())) for _ in range(3)]
        for each in large:
            each.save("a", bytes(5000))
            each.save("b", bytes(5000))

        def kept(all_bytes):
            sweep(bucket, datetime.now(UTC), **LIMITS | {"all_bytes": all_bytes})
            return [sum(bool(each.match(key)) for key in "ab") for each in large]

        assert kept(33_000) == [2, 2, 2]
        assert kept(20_000) == [1, 1, 1]
        assert job.match("small") == "small"
