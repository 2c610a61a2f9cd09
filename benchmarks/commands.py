"""Time every command and the library's main calls, on a new repository and on ten times PyTorch's definitions.

Run: uv run python benchmarks/commands.py [offline|unbuilt|live] [small|pytorch|large]. It has no budget, and is for
finding what is slowest. A figure is one whole process with the programs that it starts, without the rehearsal stack's
own work. The commands that need a deployed cluster get PyTorch's definitions as they are, since ten times those take
560 runs of Helm to deploy. `status` and `usage` have benchmarks of their own with far larger inputs.
A process inherits the benchmark's own memory as its least.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "modules/job-ledger/src"))

from measuring import FLOOR, OSDC, measure
from offline import multiply_definitions

from osdc_config import Workspace
from osdc_deploy import init, render
from osdc_deploy.rehearsal import Stack
from support import SHARED, write
from support.classic_repository import write_checkout
from support.git import commit
from support.made_up_ledger import busy_hour, store
from support.pytorch import copy_pytorch

_OPEN = """\
import osdc_deploy as d, osdc_generators as g
from osdc_config import Workspace
w = Workspace('.')
"""
_MODEL = "from osdc_generators import capacity as c; m = c.model_cluster(g.render(w, '{id}'))\n"
_DEFINED = "r = g.render(w, '{id}').blueprint; f = r.definitions\n"
# Each runs after _OPEN.
CALLS = {
    "Workspace.cluster": "w.cluster('{id}')",
    "check": "g.check(w, ['{id}'])",
    "render, to_yaml": "g.render(w, '{id}').to_yaml()",
    "render, in a notebook": "g.render(w, '{id}')._repr_html_()",
    "generate_nodepools, to_yaml": _DEFINED + "g.generate_nodepools(r.cluster, f.fleets['nodepools']).to_yaml()",
    "generate_scale_sets, to_yaml": _DEFINED + "g.generate_scale_sets(r.cluster, f.runners['arc-runners']).to_yaml()",
    "estimate_cost": _MODEL + "str(c.estimate_cost(m))",
    "advise": _MODEL + "str(c.advise(m))",
}
# Those that change the workspace come last.
OFFLINE = (
    "--help",
    "list",
    "show {id}",
    "config {id} region",
    "modules {id}",
    "labels {id}",
    "check {id}",
    "check {id} --workflows .github/workflows",
    "render {id}",
    "render {id} --json",
    "render {id} --out {scratch}/rendered",
    "explain {id} {runner}",
    "reach {id}",
    "deployer-policy {id}",
    "dashboards {id} --out {scratch}/dashboards",
    "alert-rules {id}",
    "schema --out {scratch}/schemas",
    "analyze-utilization --cluster {id}",
    "simulate-cluster --cluster {id}",
    "capacity {id} --advice 0",
    "capacity {id} --advice 0 --against HEAD",
    "usage {id} --from {scratch}/ledger",
    "integration-test {id} --dry-run",
    "load-test {id} --dry-run",
    "rollout --dry-run",
    "ci cluster {id}",
    "ci plans",
    "ci staging",
    "ci rollout {id}",
    "lint --only yamllint",
    "lint --only manifests",
    "lint-fix --only ruff-format",
    "clean",
    "init {scratch}/another",
    "new fleet extra --instance-type m7a.8xlarge",
    "new runner extra --fleet extra --vcpu 2 --memory 4Gi",
    "ci diff HEAD",
    "new module extra",
    "test modules/extra -k greeting",
    "eject keda",
    "migrate {scratch}/checkout",
)
# On a rehearsal stack, before the cluster exists.
UNBUILT = ("bootstrap {id}", "bootstrap-all", "doctor {id}", "plan {id}")
# In this order, on one rehearsal stack.
LIVE = (
    "bootstrap {id}",
    "deploy {id}",
    "plan {id}",
    "plan {id} --out {scratch}/plan.json",
    "deploy {id} --plan {scratch}/plan.json",
    "deploy-base {id}",
    "deploy-module {id} arc-runners",
    "kubeconfig {id}",
    "doctor {id}",
    "smoke {id}",
    "status {id}",
    "why {id} {label}",
    "heal-arc-check {id}",
    "heal-arc {id}",
    "deploy-history {id}",
    "deploy-status {id}",
    "generate-arc-runners {id}",
    "update-runner-image {id}",
    "refresh-instances --out {scratch}/instance-types.csv",
    "taint-nodes {id}",
    "untaint-nodes {id}",
    "drain-runners {id}",
    "resume-runners {id}",
    "recycle-nodes {id}",
    "test-compactor {id} --dry-run",
    "test-janitor {id} --dry-run",
    "remove-module {id} arc-runners --dry-run",
    "destroy-cluster {id} --dry-run",
)
NOT_TIMED = {
    "rehearse": "it is the live cases' deploy, plan and smoke",
    "charts pull": "it downloads",
    "setup": "it is uv's download",
    "refresh-prices": "the emulator has no prices",
    "record-memory": "it is one listing of real nodes",
    "trust-policy": "it needs a runner with a role, and prints one policy",
    "force-unlock": "it needs a dead run's lock, and deletes one item",
    "adopt": "it needs a cluster that PyTorch's OSDC built",
    "workload-test": "it reads a project on GitHub",
    "ci guard": "it asks GitHub",
    "ci trust-policy": "it asks GitHub",
    "ci comment": "it writes to GitHub",
    "ci update-runners": "it is update-runner-image and a deploy, for every cluster",
}
ANSWERS = {"OSDC_CONFIRM": "yes", "OSDC_SMOKE": "no", "OSDC_TAINT_NODES": "no"}
SETTINGS = """
defaults:
  canary: {repository: example-org/canary}
  ci: {deploy_role: "arn:aws:iam::123456789012:role/deploy", plan_role: "arn:aws:iam::123456789012:role/plan"}
"""
WORKFLOW = "on: push\njobs:\n  test:\n    runs-on: {label}\n    container: python\n    steps: [{{run: make}}]\n"


class Input(NamedTuple):
    """A workspace in `scratch/workspace`, with the names that the cases take."""

    scratch: Path
    id: str
    runner: str
    label: str

    @property
    def root(self) -> Path:
        return self.scratch / "workspace"


def small(scratch: Path) -> Input:
    made = Input(scratch, "demo", "linux-x64-small", "demo-linux-x64-small")
    init(made.root)
    with (made.root / "clusters.yaml").open("a", encoding="utf-8") as file:
        file.write("      - monitoring\n    monitoring: {remote_write_url: 'https://metrics.example.com/write'}\n")
    return completed(made, workflows=1, jobs_an_hour=10)


def pytorch(scratch: Path, times: int = 1) -> Input:
    made = Input(scratch, "meta-prod-aws-ue2", "l-x86iavx512-8-16", "mt-l-x86iavx512-8-16")
    multiply_definitions(copy_pytorch(made.root), times)
    return completed(made, workflows=100 * times, jobs_an_hour=100 * times)


def large(scratch: Path) -> Input:
    return pytorch(scratch, 10)


def completed(made: Input, *, workflows: int, jobs_an_hour: int) -> Input:
    """Add what some cases read: a checkout in PyTorch's layout, a day of a ledger, settings, workflows, a commit."""
    write_checkout(shutil.copytree(made.root, made.scratch / "checkout"))
    for hour in range(24):
        store(made.scratch / "ledger", busy_hour(hour, jobs_an_hour))
    file = made.root / "clusters.yaml"
    file.write_text(file.read_text(encoding="utf-8").replace("\ndefaults:\n", SETTINGS), encoding="utf-8")
    text = WORKFLOW.format(label=made.label)
    commit(write(made.root, {f".github/workflows/test-{number}.yml": text for number in range(workflows)}))
    return made


def time_each(cases: Mapping[str, list[str]], made: Input, environ: Mapping[str, str] | None = None) -> bool:
    """Print each case's figures, or else its error. Return whether all succeeded."""
    passed = True
    for name, command in cases.items():
        with tempfile.TemporaryFile("w+") as output:
            filled = [word.format_map(made._asdict()) for word in command]
            try:
                figures = str(measure(filled, made.root, output.fileno(), output.fileno(), environ=environ))
            except SystemExit:
                output.seek(0)
                figures, passed = f"failed:\n{output.read()[-800:]}", False
        print(f"{name[:59]:60}{figures}", flush=True)
    return passed


def commands(lines: Iterable[str]) -> dict[str, list[str]]:
    return {f"osdc {line}": [OSDC, *line.split()] for line in lines}


def offline(made: Input) -> bool:
    calls = {f"{name}, from Python": [sys.executable, "-c", _OPEN + code] for name, code in CALLS.items()}
    return time_each({"import floor": FLOOR} | calls | commands(OFFLINE), made)


def live(made: Input, lines: Iterable[str] = LIVE) -> bool:
    workspace = Workspace(made.root)
    with Stack(workspace, made.id, crds=SHARED / "reference/crds") as stack:
        stack.prepare(render(workspace, made.id))
        return time_each(commands(lines), made, stack.environ | ANSWERS)


def unbuilt(made: Input) -> bool:
    return live(made, UNBUILT)


RUNS = ((offline, small), (offline, large), (unbuilt, small), (unbuilt, large), (live, small), (live, pytorch))


def forgotten() -> list[str]:
    """Return the commands that have neither a case nor a reason to have none."""
    names = re.findall(
        r"(?m)^`osdc((?: [a-z][a-z-]*(?=[ `]))+)", subprocess.check_output([OSDC, "--markdown"], text=True)
    )
    known = [f" {line} " for line in (*OFFLINE, *UNBUILT, *LIVE, *NOT_TIMED)]
    return [name.strip() for name in names if not any(line.startswith(f"{name} ") for line in known)]


def main(*words: str) -> int:
    if names := forgotten():
        sys.exit(f"no case times {', '.join(names)}")
    passed = True
    for part, make in RUNS:
        if {part.__name__, make.__name__} >= set(words):
            print(f"\n{part.__name__}, {make.__name__}", flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                passed &= part(make(Path(scratch)))
    print("\nNot timed:", *(f"osdc {name}: {reason}" for name, reason in NOT_TIMED.items()), sep="\n  ")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
