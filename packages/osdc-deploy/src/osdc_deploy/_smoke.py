"""Running the components' smoke tests, as a pytest process."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from osdc_config import dump_yaml, parse_documents
from osdc_generators import render

from ._errors import AwsError, DeployError
from ._target import Target

# EKS accepts a token for 15 minutes, and a failing run can take longer.
_RENEW_SECONDS = 240


@dataclass(frozen=True)
class SmokeCheck:
    component: str
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    reason: str = ""


@dataclass(frozen=True)
class SmokeResult:
    """`exit_code` and `output` are pytest's."""

    checks: Sequence[SmokeCheck]
    exit_code: int
    output: str

    def with_outcome(self, outcome: str) -> list[SmokeCheck]:
        return [check for check in self.checks if check.outcome == outcome]


def _check(case: ElementTree.Element) -> SmokeCheck:
    components = [each.get("value", "") for each in case.findall("properties/property[@name='component']")]
    component, name = "".join(components[:1]), case.get("name", "")
    for problem in (*case.findall("failure"), *case.findall("error")):
        return SmokeCheck(component, name, "failed", problem.get("message", ""))
    for skip in case.findall("skipped"):
        return SmokeCheck(component, name, "skipped", skip.get("message", ""))
    return SmokeCheck(component, name, "passed")


@contextmanager
def _signed_in(target: Target) -> Iterator[Path]:
    """A kubeconfig whose token is kept fresh in a file. A credential plugin would cost each kubectl call a second."""
    cluster, token, draft = target.cluster, target.work / "smoke-token", target.work / "smoke-token.draft"
    is_done = threading.Event()

    def renew() -> None:
        draft.write_text(target.aws.eks_token(cluster.cluster_name, cluster.region), encoding="utf-8")
        draft.replace(token)

    def keep_renewing() -> None:
        while not is_done.wait(_RENEW_SECONDS):
            try:
                renew()
            except AwsError as error:
                target.emit("warning", f"cannot renew the cluster's token: {error}", "smoke")

    (kubeconfig,) = parse_documents(target.kubeconfig.read_bytes(), target.kubeconfig)
    kubeconfig["users"][0]["user"] = {"tokenFile": str(token)}
    file = target.work / "smoke-kubeconfig"
    file.write_text(dump_yaml(kubeconfig), encoding="utf-8")
    renew()
    renewer = threading.Thread(target=keep_renewing)
    renewer.start()
    try:
        yield file
    finally:
        is_done.set()
        renewer.join()


def smoke(target: Target, *, junit: Path | None = None, pytest_args: Sequence[str] = ()) -> SmokeResult:
    """Run `tests/smoke` of every component against the live cluster. A failed check is a result, not an error.

    `junit` is where to keep the JUnit report. Raises ConfigError, once and not in each worker, if nothing renders.
    """
    target.emit("phase", f"Smoke testing {target.cluster.id}")
    found = (component.module.smoke_tests for component in render(target.workspace, target.cluster.id).components)
    folders = [str(path) for path in dict.fromkeys(found) if path]
    if not folders:
        raise DeployError("no component has a tests/smoke folder")
    own_modules = (layer.root / "modules" for layer in target.workspace.layers)
    top = next((folder for folder in own_modules if folder.is_dir()), target.work)
    junit = junit.absolute() if junit else target.work / "smoke.xml"
    junit.unlink(missing_ok=True)
    command = [
        *(sys.executable, "-m", "pytest", "-q", "-rs", "--tb=short", "--import-mode=importlib"),
        # Neither the workspace's pytest settings nor its root conftest.py apply, and nothing is written into it.
        *("-c", os.devnull, "--rootdir=/", "-p", "no:cacheprovider", f"--confcutdir={top}"),
        # A check that is waiting out its backoff must not hold up those queued behind it.
        *("--numprocesses=auto", "--maxprocesses=8", "--dist=worksteal", f"--basetemp={target.work / 'smoke'}"),
        *(f"--cluster-id={target.cluster.id}", f"--junitxml={junit}", "-o", "junit_family=legacy"),
        *pytest_args,
        *folders,
    ]
    environ = target.script_environ() | {
        "OSDC_UPSTREAM": str(target.workspace.platform),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTEST_ADDOPTS": "",
    }
    lines: list[str] = []
    target.emit("started", component="smoke")
    with _signed_in(target) as kubeconfig:
        environ["KUBECONFIG"] = str(kubeconfig)
        code = target.processes.stream(command, lines.append, cwd=target.work, env=environ, accept=range(6))
    target.emit("failed" if code else "finished", "".join(lines[-1:]), "smoke")
    cases = ElementTree.parse(junit).iter("testcase") if junit.exists() else ()
    checks = sorted(map(_check, cases), key=lambda check: (check.component, check.name))
    return SmokeResult(checks, code, "\n".join(lines))
