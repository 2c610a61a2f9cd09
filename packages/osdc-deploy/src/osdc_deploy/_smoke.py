"""Running the components' smoke tests, as a pytest process."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from ._errors import DeployError
from ._target import Target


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


def smoke(target: Target) -> SmokeResult:
    """Run `tests/smoke` of every component against the live cluster. A failed check is a result, not an error."""
    target.emit("phase", f"Smoke testing {target.cluster.id}")
    paths = [module.path("tests/smoke") for module in target.workspace.graph(target.cluster.id).modules]
    folders = [str(path) for path in dict.fromkeys(paths) if path.is_dir()]
    if not folders:
        raise DeployError("no component has a tests/smoke folder")
    own_modules = (layer.root / "modules" for layer in target.workspace.layers)
    top = next((folder for folder in own_modules if folder.is_dir()), target.work)
    junit = target.work / "smoke.xml"
    junit.unlink(missing_ok=True)
    command = [
        *(sys.executable, "-m", "pytest", "-q", "-rs", "--tb=short", "--import-mode=importlib"),
        # Neither the workspace's pytest settings nor its root conftest.py apply, and nothing is written into it.
        *("-c", os.devnull, "--rootdir=/", "-p", "no:cacheprovider", f"--confcutdir={top}"),
        *(f"--cluster-id={target.cluster.id}", f"--junitxml={junit}", "-o", "junit_family=legacy", *folders),
    ]
    environ = target.script_environ() | {
        "OSDC_UPSTREAM": str(target.workspace.platform),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTEST_ADDOPTS": "",
    }
    lines: list[str] = []
    target.emit("started", component="smoke")
    code = target.processes.stream(command, lines.append, cwd=target.work, env=environ, accept=range(6))
    target.emit("failed" if code else "finished", "".join(lines[-1:]), "smoke")
    cases = ElementTree.parse(junit).iter("testcase") if junit.exists() else ()
    return SmokeResult([_check(case) for case in cases], code, "\n".join(lines))
