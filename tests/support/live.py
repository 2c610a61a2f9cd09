"""Helpers for tests against a rehearsal stack."""

import time

import boto3
import httpx
from botocore.config import Config

from osdc_deploy.rehearsal._control_plane import free_ports

_SESSION = boto3.Session("test", "test")


def aws(stack, service, region="us-east-2"):
    """A client of the emulator that shares no code with the product."""
    return _SESSION.client(service, region, endpoint_url=stack.environ["AWS_ENDPOINT_URL"], config=Config(proxies={}))


def eventually(condition, seconds=60, pause=0.2):
    """The first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return result


def account_token(kube, name, namespace):
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
    return kube.request("POST", path, "token", {"spec": {}})["status"]["token"]


def free_port():
    return free_ports(1)[0]


def scrape(port, path="/metrics"):
    """A program's samples by name and labels; empty until it listens."""
    try:
        text = httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False).text
    except httpx.TransportError:
        return {}
    return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in text.splitlines() if line[:1].isalpha()}
