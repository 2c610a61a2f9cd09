"""The job ledger as a process on loopback, and what it has written."""

import gzip
import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress

from . import REPOSITORY
from .live import eventually, free_port, scrape

MODULE = REPOSITORY / "modules/job-ledger"
CHECKPOINT = "state/checkpoint.json.gz"
LAST_WRITE = "osdc_ledger_last_write_timestamp_seconds"


def keys(s3, bucket, prefix=""):
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
    return [each["Key"] for page in pages for each in page.get("Contents", ())]


def records(s3, bucket, prefix):
    """Those in the objects under `v1/PREFIX`, such as `jobs` or `open/nodes`."""
    bodies = (s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys(s3, bucket, f"v1/{prefix}"))
    return [json.loads(line) for body in bodies for line in gzip.decompress(body).splitlines()]


@contextmanager
def ledger_process(variables, log):
    """The program from its source, once it has the state. The process has an attribute `port`."""
    port = free_port()
    own = {"PYTHONPATH": MODULE / "src", "LISTEN_ADDRESS": "127.0.0.1", "PORT": port, "TMPDIR": log.parent}
    environ = os.environ | {name: str(value) for name, value in (variables | own).items()}
    command = [sys.executable, "-m", "job_ledger"]
    with log.open("a") as output, subprocess.Popen(command, env=environ, stdout=output, stderr=output) as process:
        try:
            eventually(lambda: process.poll() is not None or scrape(port), pause=0.05)
            process.port = port
            yield process
        finally:
            # Coverage is written only by a process that ends by itself.
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
