"""Helm: the real program to change a release, and its stored record to read one."""

import base64
import gzip
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from osdc_config import parse_documents
from osdc_generators import HelmRelease, Manifest

from .kube import Kube
from .process import Processes

FIELD_MANAGER = "helm"
RELEASE_ANNOTATION = "meta.helm.sh/release-name"
# A field that was patched by hand goes back to its configured value.
_TAKE_FIELDS = ("--server-side=true", "--force-conflicts")


@dataclass(frozen=True)
class InstalledRelease:
    """The newest revision. `record` names its Secret, and `last_good` is the newest revision that was deployed."""

    name: str
    namespace: str
    status: str
    chart: str
    version: str
    values: Mapping[str, Any]
    manifest: str
    record: str
    last_good: int | None

    @cached_property
    def objects(self) -> list[Manifest]:
        """With the marks that Helm puts on them, and its namespace on those that name none."""
        documents = parse_documents(self.manifest.encode(), Path(self.record))
        marks = {RELEASE_ANNOTATION: self.name, "meta.helm.sh/release-namespace": self.namespace}
        objects = [item for each in documents for item in each.get("items", [each]) or () if "kind" in item]
        for metadata in (item["metadata"] for item in objects):
            metadata["namespace"] = metadata.get("namespace") or self.namespace
            metadata["labels"] = {**(metadata.get("labels") or {}), "app.kubernetes.io/managed-by": "Helm"}
            metadata["annotations"] = {**(metadata.get("annotations") or {}), **marks}
        return objects

    @property
    def deleted_objects(self) -> list[Manifest]:
        """Those that an uninstall takes with it."""
        return [
            each for each in self.objects if each["metadata"]["annotations"].get("helm.sh/resource-policy") != "keep"
        ]


def installed_release(kube: Kube, name: str, namespace: str) -> InstalledRelease | None:
    """Read from Helm's Secrets, without starting a process."""
    secrets = kube.find("v1", "Secret", namespace, f"owner=helm,name={name}")
    revisions = {int(secret["metadata"]["labels"]["version"]): secret for secret in secrets}
    if not revisions:
        return None
    newest = revisions[max(revisions)]
    record = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(newest["data"]["release"]))))
    good = [number for number, each in revisions.items() if each["metadata"]["labels"]["status"] == "deployed"]
    return InstalledRelease(
        name=name,
        namespace=namespace,
        status=record["info"]["status"],
        chart=record["chart"]["metadata"]["name"],
        version=record["chart"]["metadata"]["version"],
        values=record.get("config") or {},
        manifest=record.get("manifest") or "",
        record=newest["metadata"]["name"],
        last_good=max(good, default=None),
    )


@dataclass(frozen=True)
class Helm:
    processes: Processes
    program: Path
    kubeconfig: Path

    def upgrade(self, release: HelmRelease, chart: Path) -> None:
        """Install or upgrade, and wait. The values travel on standard input."""
        self._run(
            "upgrade",
            release,
            str(chart),
            "--install",
            "--create-namespace",
            # We have applied them. Helm would take them from a release that holds them as templates.
            "--skip-crds",
            "--values=-",
            # With no values given, Helm would carry the previous ones over.
            "--reset-values",
            # The default waits for every pod of a DaemonSet, and in a busy fleet some node is always booting.
            "--wait=legacy" if release.spans_fleet else "--wait",
            f"--timeout={release.timeout_seconds}s",
            f"--history-max={release.history}",
            *_TAKE_FIELDS,
            *(["--take-ownership"] if release.adopt else []),
            stdin=json.dumps(dict(release.values), ensure_ascii=False),
        )

    def roll_back(self, release: InstalledRelease) -> None:
        self._run("rollback", release, str(release.last_good), *_TAKE_FIELDS)

    def uninstall(self, release: InstalledRelease) -> None:
        """It does not wait: a scale set lingers until its last job has ended."""
        self._run("uninstall", release, "--ignore-not-found")

    def _run(self, verb: str, release: HelmRelease | InstalledRelease, *arguments: str, stdin: str = "") -> None:
        where = f"--kubeconfig={self.kubeconfig}", f"--namespace={release.namespace}"
        # The default client limits throttle a chart with many objects.
        limits = "--burst-limit=10000", "--qps=500"
        self.processes.output([self.program, verb, release.name, *arguments, *where, *limits], stdin=stdin)
