"""The ledger as a process, under the accounts that it ships with, against a real API server.

moto stands in for S3. The tests stand in for ARC, Karpenter and the kubelets, by writing what those would.
"""

import gzip
import json
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import boto3
import pytest
import trustme
from moto.server import create_backend_app
from werkzeug import Request, Response

from osdc_generators import render
from support import GITHUB, consumer, only, variables
from support.arc import Fleet, arc_kinds
from support.in_cluster import account_environment
from support.job_ledger import CHECKPOINT, LAST_WRITE, ledger_process, records
from support.live import eventually, scrape
from support.servers import serving


@pytest.fixture(scope="package")
def s3():
    """moto. A test may set `trouble` to a function that gets each request and moto's answer to give, and answers."""
    moto, state = create_backend_app("s3"), SimpleNamespace(trouble=None)

    def application(environ, start_response):
        trouble = state.trouble or (lambda request, answer: answer())
        return trouble(Request(environ), lambda: Response.from_app(moto, environ))(environ, start_response)

    with serving(application) as state.url:
        state.client = boto3.client("s3", "us-east-1", endpoint_url=state.url)
        yield state


@pytest.fixture(scope="package")
def installed(bare_stack, api, s3, tmp_path_factory):
    """The variables of the module's pod, whose accounts exist. Its kubelets' certificates are from `authority`."""
    folder = tmp_path_factory.mktemp("ledger")
    modules = ["karpenter", "arc", "job-ledger", "nodepools", "arc-runners"]
    component = render(consumer(folder, modules=modules, **{"arc-runners": GITHUB}), "demo").component("job-ledger")
    pod = component.object("Deployment", "job-ledger")["spec"]["template"]["spec"]
    with arc_kinds(api):
        for item in component.objects:
            if item["kind"] != "Deployment":
                api.apply(json.loads(json.dumps(item)))
        account = account_environment(bare_stack, api, pod["serviceAccountName"], "job-ledger", folder)
        authority = trustme.CA()
        with Path(account["SERVICE_ACCOUNT_DIR"], "ca.crt").open("ab") as file:
            file.write(authority.cert_pem.bytes())
        here = {"AWS_ENDPOINT_URL": s3.url, "AWS_USE_DUALSTACK_ENDPOINT": "false", "CYCLE_SECONDS": 0.2}
        yield SimpleNamespace(variables=variables(only(pod["containers"])) | account | here, authority=authority)


@pytest.fixture
def fleet(api, installed):
    yield Fleet(api)
    Fleet(api).clear()


class Books:
    """A new bucket, and the processes that keep it."""

    def __init__(self, s3, variables, log, cleanup):
        self.s3, self.bucket, self.log, self._cleanup = s3.client, f"ledger-{uuid4().hex}", log, cleanup
        self.variables = variables | {"BUCKET": self.bucket}
        self.s3.create_bucket(Bucket=self.bucket)

    def launch(self):
        self.process = self._cleanup.enter_context(ledger_process(self.variables, self.log))
        return self.process

    def start(self):
        self.launch()
        self.wait_for_a_write()
        return self.process

    def wait_for_a_write(self):
        since = time.time()
        eventually(lambda: scrape(self.process.port)[LAST_WRITE] > since, pause=0.05)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()

    def read(self, prefix, **having):
        return [each for each in records(self.s3, self.bucket, prefix) if having.items() <= each.items()]

    def one(self, prefix, **having):
        return only(eventually(lambda: self.read(prefix, **having)))

    def job(self, run):
        return self.one("jobs", runner=run.name)

    def outages(self):
        return [gap for gap in self.read("gaps") if gap["reason"] != "first-start"]

    def rewrite_state(self, change):
        stored = json.loads(gzip.decompress(self.s3.get_object(Bucket=self.bucket, Key=CHECKPOINT)["Body"].read()))
        change(stored)
        self.s3.put_object(Bucket=self.bucket, Key=CHECKPOINT, Body=gzip.compress(json.dumps(stored).encode()))


@pytest.fixture
def books(s3, installed, tmp_path):
    with ExitStack() as cleanup:
        yield Books(s3, installed.variables, tmp_path / "log", cleanup)
    s3.trouble = None
    print(log := (tmp_path / "log").read_text())
    assert "Traceback" not in log
