"""Helm: the real program to change a release, and its stored record to read one."""

import base64
import gzip
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from osdc_generators import HelmRelease

from .kube import Kube
from .process import Processes


@dataclass(frozen=True)
class InstalledRelease:
    status: str
    chart: str
    version: str
    values: Mapping[str, Any]


def installed_release(kube: Kube, name: str, namespace: str) -> InstalledRelease | None:
    """The newest revision, read from Helm's Secret without starting a process."""
    secrets = kube.find("v1", "Secret", namespace, f"owner=helm,name={name}")
    if not secrets:
        return None
    newest = max(secrets, key=lambda secret: int(secret["metadata"]["labels"]["version"]))
    record = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(newest["data"]["release"]))))
    chart = record["chart"]["metadata"]
    return InstalledRelease(record["info"]["status"], chart["name"], chart["version"], record.get("config") or {})


def upgrade(processes: Processes, helm: Path, kubeconfig: Path, release: HelmRelease, chart: Path) -> None:
    """Install or upgrade, and wait. The values travel on standard input."""
    command = [
        str(helm),
        "upgrade",
        release.name,
        str(chart),
        "--install",
        f"--kubeconfig={kubeconfig}",
        f"--namespace={release.namespace}",
        "--create-namespace",
        "--values=-",
        # With no values given, Helm would carry the previous ones over.
        "--reset-values",
        # The default waits for every pod of a DaemonSet, and in a busy fleet some node is always booting.
        "--wait=legacy" if release.spans_fleet else "--wait",
        # The default client limits throttle a chart with many objects.
        "--burst-limit=10000",
        "--qps=500",
        f"--timeout={release.timeout_seconds}s",
        f"--history-max={release.history}",
        # A field that was patched by hand goes back to its configured value.
        "--server-side=true",
        "--force-conflicts",
        *(["--take-ownership"] if release.adopt else []),
    ]
    processes.output(command, stdin=json.dumps(dict(release.values), ensure_ascii=False))
