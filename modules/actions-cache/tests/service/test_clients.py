"""BuildKit's calls, and actions that load the module's script."""

import base64
import os
import socket
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.actions_cache import (
    ARTIFACT_SERVICE,
    HTTP,
    MIB,
    MODULE,
    PULL_REQUEST,
    block_list,
    put,
    toolkit_action,
)
from support.stand_in_agent import NODE

pytestmark = pytest.mark.xdist_group("actions-cache")


class BuildKit:
    """Stands in for BuildKit: the calls of its library go-actions-cache, and of Azure's SDK for Go below that."""

    def __init__(self, job):
        self.job = job

    def save(self, key, content):
        """Return False if the key exists, on which BuildKit skips a layer."""
        reserved = self.job.call("CreateCacheEntry", key)
        if reserved.is_error and reserved.json()["code"] == "already_exists":
            return False
        url, run = reserved.json()["signed_upload_url"], uuid.uuid4().bytes
        blocks = {
            base64.b64encode((run + start.to_bytes(4)).ljust(64, b"\0")).decode(): content[start : start + MIB]
            for start in range(0, len(content), MIB)
        }
        if len(content) < MIB:
            last = put(url, content)
        else:
            for block_id, block in blocks.items():
                assert put(url, block, comp="block", blockid=block_id).status_code == 201
            last = put(url, block_list(blocks), comp="blocklist")
        assert last.status_code == 201
        assert last.headers["x-ms-request-id"]
        committed = self.job.call("FinalizeCacheEntryUpload", key, size_bytes=len(content)).json()
        assert committed["ok"]
        assert isinstance(committed["entry_id"], str)
        return True

    def read(self, key, offset=0):
        url = self.job.look_up(key, key)["signed_download_url"]
        answer = HTTP.get(url, headers={"x-ms-range": f"bytes={offset}-"} if offset else {})
        assert answer.status_code == (206 if offset else 200)
        return answer.content

    def save_index(self, key, content):
        """An entry cannot change, so each new index gets the number after the newest's."""
        newest = self.job.match(f"{key}#", f"{key}#") or f"{key}#0"
        assert self.save(f"{key}#{int(newest.rpartition('#')[2]) + 1}", content)


def test_buildkits_calls_export_and_import_layers_and_the_newest_index(new_job):
    layers = {f"buildkit-blob-1-sha256:{size:064x}": os.urandom(size) for size in (100, MIB, 3 * MIB + 1)}
    first, second = BuildKit(new_job()), BuildKit(new_job(PULL_REQUEST))
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(first.save, layers, layers.values()))
    assert not any(map(first.save, layers, layers.values()))
    for number in range(11):
        first.save_index("index-buildkit-1-f921bd05", b"index %d" % number)
    assert second.read("index-buildkit-1-f921bd05#") == b"index 10"
    for key, content in layers.items():
        assert second.read(key) == content
        assert second.read(key, offset=len(content) // 2) == content[len(content) // 2 :]


class TestActions:
    @pytest.fixture
    def run(self, job, github, tmp_path):
        """Runs Node.js as the agent does for an action, with the module's script loaded first."""

        def run(*arguments, **changed):
            variables = {
                "PATH": os.environ["PATH"],
                "GITHUB_SERVER_URL": "https://github.com",
                "GITHUB_WORKSPACE": str(tmp_path),
                "RUNNER_TEMP": str(tmp_path),
                "ACTIONS_CACHE_SERVICE_V2": "True",
                "ACTIONS_RUNTIME_TOKEN": job.token,
                "ACTIONS_RESULTS_URL": f"{github.url}/",
                "OSDC_ACTIONS_CACHE_URL": f"{job.url}/",
            }
            command = [NODE, "--require", MODULE / "scripts/redirect.js", *arguments]
            return subprocess.check_output(command, env=variables | changed, cwd=tmp_path, text=True).splitlines()

        return run

    SHOW = ("--print", "process.env.ACTIONS_RESULTS_URL")

    def test_an_admitted_action_is_pointed_at_the_service(self, run, job):
        assert run(*self.SHOW) == [f"{job.url}/"]

    def test_a_docker_action_is_told_the_protocol_too(self, run):
        assert run("--print", "process.env.ACTIONS_CACHE_SERVICE_V2", ACTIONS_CACHE_SERVICE_V2="") == ["true"]

    @pytest.mark.parametrize(
        ("changed", "reason"),
        [
            ({"ACTIONS_RUNTIME_TOKEN": "dummy"}, "the job's token is not valid"),
            ({"OSDC_ACTIONS_CACHE_URL": "http://127.0.0.1:9/"}, "it cannot be reached (ECONNREFUSED)"),
        ],
    )
    def test_a_job_that_falls_back_stays_with_github_and_is_told_once(self, run, github, changed, reason):
        warning, address = run(*self.SHOW, **changed)
        assert warning.startswith(f"::warning::This job uses GitHub's cache, and not the cluster's: {reason}")
        assert address == f"{github.url}/"
        assert run(*self.SHOW) == [f"{github.url}/"]

    @pytest.mark.slow
    def test_a_service_that_hangs_does_not_hang_the_job(self, run, github):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            warning, address = run(*self.SHOW, OSDC_ACTIONS_CACHE_URL=f"http://127.0.0.1:{silent.getsockname()[1]}/")
        assert warning.endswith("it did not answer.")
        assert address == f"{github.url}/"

    @pytest.mark.parametrize(
        "changed",
        [{"GITHUB_SERVER_URL": "https://git.example.com"}, {"GITHUB_ACTION_REPOSITORY": "actions/upload-artifact"}],
    )
    def test_an_action_that_cannot_use_the_cache_is_left_alone(self, run, github, changed):
        assert run(*self.SHOW, **changed) == [f"{github.url}/"]

    @pytest.mark.slow
    @pytest.mark.parametrize("size", [1000, 129 * MIB], ids=["in one PUT", "in blocks"])
    def test_githubs_package_saves_and_restores(self, run, job, tmp_path, size):
        action, file, content = toolkit_action(), tmp_path / "file", os.urandom(size)
        file.write_bytes(content)
        assert run(action, INPUT_DO="save", INPUT_PATH="file", INPUT_KEY="npm-1")[-1] == "save: true"
        file.unlink()
        wanted = {"INPUT_KEY": "npm-2", "INPUT_RESTORE-KEYS": "npm-"}
        assert run(action, INPUT_DO="restore", INPUT_PATH="file", **wanted)[-1] == "restore: npm-1"
        is_the_same = file.read_bytes() == content
        assert is_the_same

    @pytest.mark.slow
    def test_githubs_package_uploads_an_artifact_to_github_through_the_service(self, run, github, tmp_path):
        github.answers = {
            f"{ARTIFACT_SERVICE}/CreateArtifact": (200, {"ok": True, "signed_upload_url": f"{github.url}/a/b/c?sig=d"}),
            "/a/b/c": (201, None),
            f"{ARTIFACT_SERVICE}/FinalizeArtifact": (200, {"ok": True, "artifact_id": "42"}),
        }
        (tmp_path / "report").write_text("passed")
        lines = run(toolkit_action(), INPUT_DO="upload", INPUT_PATH="report", INPUT_KEY="reports")
        assert lines[-1] == "upload: 42"
        assert not any("::warning::" in line for line in lines)
        assert any(request.body.startswith(b"PK") for request in github.requests)
