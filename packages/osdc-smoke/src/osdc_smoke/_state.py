"""Fixtures for the state of the cluster. Each list is fetched once in a run, however many workers ask."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pytest
from filelock import FileLock

from osdc_generators import Manifest

from ._commands import run_helm, run_kubectl

_Once = Callable[[str, Callable[[], Any]], Any]


@pytest.fixture(scope="session")
def fetch_once(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> _Once:
    """`fetch_once(name, fetch)` gives every worker the JSON that one call of `fetch` returned. Not for secrets."""
    own = tmp_path_factory.getbasetemp()
    folder = own.parent if hasattr(pytestconfig, "workerinput") else own

    @cache
    def read(file: Path) -> Any:
        return json.loads(file.read_bytes())

    def once(name: str, fetch: Callable[[], Any]) -> Any:
        file = folder / f"{name}.json"
        with FileLock(f"{file}.lock"):
            if not file.exists():
                file.write_text(json.dumps(fetch()), encoding="utf-8")
        return read(file)

    return once


def _list(api_version: str, resource: str) -> Manifest:
    """Give what `kubectl get --all-namespaces` does, which would take ten times as long to format it."""
    path = f"/apis/{api_version}/{resource}" if "/" in api_version else f"/api/{api_version}/{resource}"
    items, query = [], {"limit": "2000"}
    while query.get("continue") != "":
        page = json.loads(run_kubectl(["get", f"--raw={path}?{urlencode(query)}"], json_output=False))
        for item in page["items"]:
            item["metadata"].pop("managedFields", None)
            items.append({"apiVersion": api_version, "kind": page["kind"].removesuffix("List"), **item})
        query["continue"] = page["metadata"].get("continue", "")
    return {"items": items}


def _listing(api_version: str, resource: str) -> Any:
    @pytest.fixture(scope="session", name=f"all_{resource}")
    def listing(fetch_once: _Once) -> Any:
        """Cluster-wide, as `{"items": [...]}`."""
        return fetch_once(resource, lambda: _list(api_version, resource))

    return listing


all_daemonsets = _listing("apps/v1", "daemonsets")
all_deployments = _listing("apps/v1", "deployments")
all_namespaces = _listing("v1", "namespaces")
all_nodes = _listing("v1", "nodes")
all_pods = _listing("v1", "pods")
all_services = _listing("v1", "services")
all_storageclasses = _listing("storage.k8s.io/v1", "storageclasses")


@pytest.fixture(scope="session")
def all_nodepools(fetch_once: _Once) -> Any:
    """The cluster's NodePools; none where Karpenter is not installed. Any other failure is an error."""

    def fetch() -> Any:
        kind = "nodepools.karpenter.sh"
        is_defined = run_kubectl(["get", "customresourcedefinition", kind, "--ignore-not-found"])
        return run_kubectl(["get", kind]) if is_defined else {"items": []}

    return fetch_once("nodepools", fetch)


@pytest.fixture(scope="session")
def all_helm_releases(fetch_once: _Once) -> Any:
    """Every Helm release, also the pending ones that Helm 3 leaves out unless asked."""
    states = "--deployed", "--failed", "--pending", "--uninstalling"
    return fetch_once("releases", lambda: run_helm(["list", "--all-namespaces", "--max=10000", *states], timeout=120))
