"""Time every command and the library's main calls, on a new repository and on ten times PyTorch's definitions.

Run: uv run python benchmarks/commands.py [offline|outside|unbuilt|live|rehearsed|adopted] [small|large]. It has no
budget, and is for finding what is slowest. A figure is one whole process with the programs that it starts, so only that
of `rehearse` has the rehearsal stack's own work. `status` and `usage` have benchmarks of their own with far larger
inputs. A process inherits the benchmark's own memory as its least.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "modules/job-ledger/src"))

from measuring import FLOOR, OSDC, measure
from offline import multiply_definitions
from outside import SOURCE, outside_world

from osdc_config import Workspace
from osdc_config._internal import load_tree
from osdc_deploy import init, render
from osdc_deploy.rehearsal import Stack
from support import SHARED, write
from support.classic_repository import write_checkout
from support.git import commit
from support.github import CANARY
from support.live import aws
from support.made_up_ledger import busy_hour, store
from support.pytorch import copy_pytorch
from support.reference_cluster import build
from support.runners import ROLE

CRDS = SHARED / "reference/crds"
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
    "ci update-runners",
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
    "record-memory {id}",
    "trust-policy {id} {runner}",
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
UNLOCK = "force-unlock {id} base dead"
# With the stand-ins of outside.py. Nothing is downloaded or installed, so these show OSDC's own part.
OUTSIDE = (
    "ci guard deploy",
    "ci trust-policy {id} deploy",
    "ci comment {scratch}/comment.md --marker diff --pull 1",
    "workload-test {id} --dry-run",
    "refresh-prices",
    "charts pull",
    "setup",
)
REHEARSED = (f"rehearse {{id}} --crds {CRDS}",)
# On a stand-in for a cluster that PyTorch's OSDC built.
ADOPTED = ("adopt {id} --dry-run", "adopt {id}")
ANSWERS = {"OSDC_CONFIRM": "yes", "OSDC_SMOKE": "no", "OSDC_TAINT_NODES": "no"}
SETTINGS = f"""
defaults:
  canary: {{repository: {CANARY}, source_repository: {SOURCE}}}
  ci: {{deploy_role: "arn:aws:iam::123456789012:role/deploy", plan_role: "arn:aws:iam::123456789012:role/plan"}}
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


def large(scratch: Path) -> Input:
    made = Input(scratch, "meta-prod-aws-ue2", "l-x86iavx512-8-16", "mt-l-x86iavx512-8-16")
    multiply_definitions(copy_pytorch(made.root), 10)
    return completed(made, workflows=1000, jobs_an_hour=1000)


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


def outside(made: Input) -> bool:
    jobs = len(list(made.root.glob(".github/workflows/test-*")))
    write(made.scratch, {"comment.md": "A line of a diff\n" * jobs})
    write(made.root, {"pyproject.toml": '[project]\nname = "fleet"\nversion = "0"\n'})
    with outside_world(Workspace(made.root), made.scratch, [made.label] * jobs) as environ:
        return time_each(commands(OUTSIDE), made, os.environ | environ)


def stack_of(made: Input) -> Stack:
    return Stack(Workspace(made.root), made.id, crds=CRDS)


def unbuilt(made: Input) -> bool:
    with stack_of(made) as stack:
        stack.prepare(render(stack.workspace, made.id))
        return time_each(commands(UNBUILT), made, stack.environ | ANSWERS)


def live(made: Input) -> bool:
    # `ci update-runners` visits every cluster, and a stack has one. `trust-policy` needs a role.
    config = load_tree(made.root / "clusters.yaml")
    write(made.root, {"clusters.yaml": config | {"clusters": {made.id: config["clusters"][made.id]}}})
    for file in made.root.glob(f"modules/*/defs/{made.runner}.yaml"):
        write(file.parent, {file.name: {"runner": load_tree(file)["runner"] | {"iam_role": ROLE, "runner_group": "a"}}})
    commit(made.root)
    with stack_of(made) as stack:
        stack.prepare(render(stack.workspace, made.id))
        passed = time_each(commands(LIVE), made, stack.environ | ANSWERS)
        leave_lock(stack)
        return time_each(commands([UNLOCK]), made, stack.environ | ANSWERS) and passed


def leave_lock(stack: Stack) -> None:
    cluster, info = stack.cluster, '{"ID": "dead", "Who": "a run", "Created": "2027-01-01T00:00:00Z"}'
    item = {"LockID": {"S": f"{cluster.bucket}/{cluster.state_key('base')}"}, "Info": {"S": info}}
    aws(stack, "dynamodb", cluster.state.region).put_item(TableName=cluster.state.lock_table, Item=item)


def rehearsed(made: Input) -> bool:
    return time_each(commands(REHEARSED), made)


def adopted(made: Input) -> bool:
    config = load_tree(made.root / "clusters.yaml")
    cluster = config["clusters"][made.id]
    zones = [cluster["region"] + zone for zone in "abc"]
    theirs = {"availability_zones": zones, "single_nat_gateway": False, "nat_secondary_ip_count": 7}
    cluster["base"] = cluster.get("base", {}) | theirs
    commit(made.root, {"clusters.yaml": config})
    # Its scale sets have a value that the real CRDs would refuse.
    with Stack(Workspace(made.root), made.id) as stack:
        build(stack, zones, made.scratch / "chart")
        return time_each(commands(ADOPTED), made, stack.environ | ANSWERS)


def forgotten() -> list[str]:
    """Return the commands that have no case."""
    names = re.findall(
        r"(?m)^`osdc((?: [a-z][a-z-]*(?=[ `]))+)", subprocess.check_output([OSDC, "--markdown"], text=True)
    )
    known = [f" {line} " for line in (*OFFLINE, *UNBUILT, *LIVE, UNLOCK, *OUTSIDE, *REHEARSED, *ADOPTED)]
    return [name.strip() for name in names if not any(line.startswith(f"{name} ") for line in known)]


def main(*words: str) -> int:
    if names := forgotten():
        sys.exit(f"no case times {', '.join(names)}")
    passed = True
    for part, make in product((offline, outside, unbuilt, live, rehearsed, adopted), (small, large)):
        if {part.__name__, make.__name__} >= set(words):
            print(f"\n{part.__name__}, {make.__name__}", flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                passed &= part(make(Path(scratch)))
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
