"""Commands that reach AWS or a cluster."""

import os
import sys
import time
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Annotated, TextIO

import typer

from osdc_config import OsdcError, Workspace

from .. import _engine, _export, _smoke, _state
from .._results import Plan, Report
from .._time import elapsed
from .session import ask, open_target
from .shared import AsJson, ClusterId, Serial, print_findings, print_json

app = typer.Typer()

AllowDestroy = Annotated[
    bool,
    typer.Option("--allow-destroy", help="Allow changes that lose data, such as replacing the cluster."),
]


def print_plan(plan: Plan, stream: TextIO) -> None:
    for component, changes in plan.changes.items():
        if changes:
            print(component, *(f"  {change}" for change in changes), sep="\n", file=stream)
    for consequence in plan.consequences:
        print(f"Note: {consequence.message}", file=stream)
    counts = Counter(change.action for changes in plan.changes.values() for change in changes)
    summary = ", ".join(f"{count} to {action}" for action, count in counts.items())
    print(f"Plan for {plan.cluster_id}: {summary or 'no changes'}", file=stream, flush=True)


@app.command()
def bootstrap(cluster_id: ClusterId) -> None:
    """Create the cluster's state bucket and the lock table, if they are missing."""
    with open_target(cluster_id) as target:
        created = _state.bootstrap(target)
    print(f"{cluster_id}: " + (f"created {' and '.join(created)}" if created else "already bootstrapped"))


@app.command()
def bootstrap_all() -> None:
    """Bootstrap every cluster."""
    workspace = Workspace.open()
    for cluster in [workspace.cluster(cluster_id) for cluster_id in workspace.cluster_ids]:
        bootstrap(cluster.id)


@app.command()
def kubeconfig(cluster_id: ClusterId) -> None:
    """Add the cluster to your kubeconfig, as the current context."""
    with open_target(cluster_id) as target:
        print(f"The current context of {target.update_user_kubeconfig()} is now {target.cluster.cluster_name}")


@app.command()
def plan(
    cluster_id: ClusterId,
    as_json: AsJson = False,
    detailed_exitcode: Annotated[
        bool, typer.Option("--detailed-exitcode", help="Exit 2 if there are changes.")
    ] = False,
    serial: Serial = False,
) -> None:
    """Show what a deploy would change. Read-only."""
    with open_target(cluster_id) as target:
        planned = _engine.plan(target, serial=serial)
    print_findings(planned.warnings)
    if as_json:
        print_json(planned.to_dict())
    else:
        print_plan(planned, sys.stdout)
    raise typer.Exit(2 if detailed_exitcode and not planned.is_empty else 0)


def _deploy(
    cluster_id: str,
    only: Collection[str] | None,
    *,
    as_json: bool,
    serial: bool,
    allow_destroy: bool,
    environ: Mapping[str, str] = os.environ,
) -> None:
    setting, started = environ.get("OSDC_CONFIRM") or "ask", time.monotonic()
    if setting not in ("yes", "no", "ask"):
        raise OsdcError(f"OSDC_CONFIRM is '{setting}'; expected yes, no or ask")

    def confirm(planned: Plan) -> bool:
        print_findings(planned.warnings)
        print_plan(planned, sys.stderr if as_json else sys.stdout)
        # Part of a cluster deploys unasked, as existing pipelines expect, unless it changes infrastructure.
        needs_consent = any(planned.changes.values()) if only is None else planned.changes_terraform
        return setting == "yes" or (setting == "ask" and (not needs_consent or ask("Continue?", "OSDC_CONFIRM")))

    with open_target(cluster_id, as_json=as_json, environ=environ) as target:
        report = _engine.deploy(target, confirm=confirm, only=only, serial=serial, allow_destroy=allow_destroy)
    if as_json:
        print_json(report.to_dict())
    else:
        count = sum(map(len, report.changes.values()))
        print(f"Deployed {cluster_id} in {elapsed(time.monotonic() - started)}: {count or 'no'} changes")


@app.command()
def deploy(
    cluster_id: ClusterId, as_json: AsJson = False, serial: Serial = False, allow_destroy: AllowDestroy = False
) -> None:
    """Check, plan, confirm and apply the base and every module."""
    _deploy(cluster_id, None, as_json=as_json, serial=serial, allow_destroy=allow_destroy)


@app.command()
def deploy_base(
    cluster_id: ClusterId, as_json: AsJson = False, serial: Serial = False, allow_destroy: AllowDestroy = False
) -> None:
    """Deploy what every cluster gets."""
    graph = Workspace.open().graph(cluster_id)
    base = [module.name for module in graph.modules + graph.disabled if module.spec.base]
    _deploy(cluster_id, base, as_json=as_json, serial=serial, allow_destroy=allow_destroy)


@app.command()
def deploy_module(
    cluster_id: ClusterId,
    module: str,
    force: Annotated[str, typer.Argument(help="Any text: upgrade Helm releases even if unchanged.")] = "",
    as_json: AsJson = False,
    allow_destroy: AllowDestroy = False,
) -> None:
    """Deploy one module."""
    workspace = Workspace.open()
    components = [each.name for each in workspace.graph(cluster_id).modules]
    if workspace.catalog.get(module).name not in components:
        print(f"Module '{module}' is not enabled for {cluster_id}; nothing to do", file=sys.stderr)
        if as_json:
            print_json(Report(cluster_id, {}, 0).to_dict())
        return
    environ = {**os.environ, "HELM_FORCE_UPGRADE": "1"} if force else os.environ
    _deploy(cluster_id, [module], as_json=as_json, serial=True, allow_destroy=allow_destroy, environ=environ)


@app.command()
def generate_arc_runners(cluster_id: ClusterId) -> None:
    """Write the scale sets' Helm values and hook ConfigMaps to files."""
    with open_target(cluster_id) as target:
        print(*_export.generate_arc_runners(target), sep="\n")


@app.command()
def smoke(cluster_id: ClusterId) -> None:
    """Check that a deploy landed. The exit code is pytest's."""
    with open_target(cluster_id) as target:
        result = _smoke.smoke(target)
    print(result.output)
    raise typer.Exit(result.exit_code)
