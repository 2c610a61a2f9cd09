"""The actions cache as a process on loopback, a stand-in for GitHub, and a job's calls."""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from werkzeug import Request, Response

from . import REPOSITORY
from .live import eventually, free_port, scrape
from .servers import serving

MODULE = REPOSITORY / "modules/actions-cache"
CACHE_SERVICE = "/twirp/github.actions.results.api.v1.CacheService"
ARTIFACT_SERVICE = "/twirp/github.actions.results.api.v1.ArtifactService"
MAIN, BUCKET, SIGNING_KEY = "refs/heads/main", "actions-cache", "dummy-signing-key"
READ, WRITE, BOTH = 1, 2, 3
HTTP = httpx.Client(trust_env=False, timeout=120)
MIB = 2**20
PULL_REQUEST = (("refs/pull/7/merge", BOTH), (MAIN, READ))
LOOK_UP = f"{CACHE_SERVICE}/GetCacheEntryDownloadURL"


def toolkit_action():
    """The file that `tests/toolkit/install` makes. Without it the test skips, or under `.ci/run` fails."""
    if not os.environ.get("OSDC_TEST_TOOLKIT"):
        give_up = pytest.fail if os.environ.get("REQUIRE_DEBIAN_PROGRAMS") else pytest.skip
        give_up("run modules/actions-cache/tests/toolkit/install FOLDER, and set OSDC_TEST_TOOLKIT to that folder")
    return Path(os.environ["OSDC_TEST_TOOLKIT"], "index.mjs")


def new_repository():
    return str(uuid.uuid4().int % 10**12)


class Issuer:
    """Stands in for the issuer of GitHub's runtime tokens."""

    def __init__(self, url):
        self.url, self.key = url, RSAKey.generate_key(2048, auto_kid=True)

    def published_keys(self):
        return json.dumps(KeySet([self.key]).as_dict(private=False))

    def token(self, repository, scopes=((MAIN, BOTH),), **changed):
        """A new job's token. A claim that is changed to None is left out."""
        claims = {
            "iss": self.url,
            "exp": int(time.time()) + 3600,
            "repository_id": repository,
            "ac": json.dumps([{"Scope": ref, "Permission": bits} for ref, bits in scopes]),
            "scp": f"Actions.Results:{uuid.uuid4()}:{uuid.uuid4()}",
        }
        claims = {name: value for name, value in (claims | changed).items() if value is not None}
        return jwt.encode({"alg": "RS256", "kid": self.key.kid}, claims, self.key)


class GitHub(Issuer):
    """Also stands in for the results service. It gives the `answers` that a test sets, by path, and else 401."""

    def __init__(self):
        super().__init__(url=None)
        self.answers, self.requests = {}, []

    def answer(self, request):
        if request.path == "/.well-known/jwks":
            return Response(self.published_keys())
        seen = {"method": request.method, "path": request.full_path.rstrip("?"), "body": request.get_data()}
        self.requests.append(SimpleNamespace(**seen, headers=request.headers))
        status, content = self.answers.get(request.path, (401, {"code": "unauthenticated", "msg": "from GitHub"}))
        return Response(json.dumps(content), status, content_type="application/json")


@contextmanager
def github_stand_in():
    github = GitHub()
    with serving(Request.application(github.answer)) as github.url:
        yield github


def environment(s3_url, **variables):
    """With which the program runs from its source, against an S3 server on loopback."""
    own = {"PYTHONPATH": MODULE / "src", "AWS_ENDPOINT_URL": s3_url, "BUCKET": BUCKET, "BUCKET_REGION": "us-east-1"}
    return os.environ | {name: str(value) for name, value in (own | variables).items()}


@contextmanager
def replica(s3_url, github_url, log, **variables):
    """One process of the service."""
    port = free_port()
    settings = {
        "LISTEN_ADDRESS": "127.0.0.1",
        "PORT": port,
        "SIGNING_KEY": SIGNING_KEY,
        "TOKEN_ISSUER": github_url,
        "RESULTS_URL": github_url,
        "MAX_ENTRY_BYTES": 2**28,
        "MAX_REPOSITORY_BYTES": 2**40,
        "MAX_BYTES": 2**40,
    }
    command, environ = [sys.executable, "-m", "actions_cache", "serve"], environment(s3_url, **settings | variables)
    with log.open("w") as output, subprocess.Popen(command, env=environ, stdout=output, stderr=output) as process:
        try:
            eventually(lambda: process.poll() is not None or scrape(port), pause=0.05)
            assert process.poll() is None, log.read_text()
            yield SimpleNamespace(url=f"http://127.0.0.1:{port}", port=port, process=process, log=log)
        finally:
            process.terminate()


def block_list(block_ids):
    listed = "".join(f"<Latest>{each}</Latest>" for each in block_ids)
    return f'<?xml version="1.0" encoding="UTF-8"?><BlockList>{listed}</BlockList>'


def put(url, content, **parameters):
    """Upload to a signed URL, with more parameters in its query."""
    return HTTP.put(httpx.URL(url).copy_merge_params(parameters), content=content)


class Client:
    """One job, which calls as `@actions/cache` does."""

    def __init__(self, url, token, version="1"):
        self.url, self.token, self.version = url, token, version

    def call(self, method, key, **fields):
        body, headers = {"key": key, "version": self.version, **fields}, {"Authorization": f"Bearer {self.token}"}
        headers["Content-Type"] = "application/json"
        return HTTP.post(f"{self.url}{CACHE_SERVICE}/{method}", content=json.dumps(body), headers=headers)

    def begin(self, key):
        return self.call("CreateCacheEntry", key).raise_for_status().json()["signed_upload_url"]

    def finalize(self, key, size):
        return self.call("FinalizeCacheEntryUpload", key, size_bytes=str(size))

    def save(self, key, content=b"content"):
        """Save an entry, and return the URL to which it was uploaded."""
        url = self.begin(key)
        put(url, content).raise_for_status()
        assert self.finalize(key, len(content)).json()["ok"]
        return url

    def look_up(self, key, *restore_keys):
        return self.call("GetCacheEntryDownloadURL", key, restore_keys=restore_keys).raise_for_status().json()

    def match(self, key, *restore_keys):
        """The key of the entry that would be restored, or None."""
        return self.look_up(key, *restore_keys)["matched_key"] or None

    def restore(self, key, *restore_keys):
        """The entry's bytes, or None."""
        found = self.look_up(key, *restore_keys)
        return HTTP.get(found["signed_download_url"]).raise_for_status().content if found["ok"] else None


def admission(job, results_url):
    headers = {"Authorization": f"Bearer {job.token}"}
    return HTTP.get(f"{job.url}/osdc/admission", params={"results_url": results_url}, headers=headers).json()


def save_blocks(job, key, blocks):
    url, block_ids = job.begin(key), [str(number) for number in range(len(blocks))]
    for block_id, content in reversed(list(zip(block_ids, blocks, strict=True))):
        put(url, content, comp="block", blockid=block_id).raise_for_status()
    put(url, block_list(block_ids), comp="blocklist").raise_for_status()
    job.finalize(key, sum(map(len, blocks))).raise_for_status()
    return url


@contextmanager
def half_sent(url, size, **parameters):
    """A PUT of which only the first kilobyte has been sent."""
    parts = httpx.URL(url).copy_merge_params(parameters)
    with socket.create_connection((parts.host, parts.port), timeout=60) as connection:
        head = f"PUT {parts.raw_path.decode()} HTTP/1.1\r\nHost: cache\r\nContent-Length: {size}\r\n\r\n"
        connection.sendall(head.encode() + bytes(1024))
        yield connection
