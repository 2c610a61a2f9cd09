"""plan and apply: the same walk over the same steps, once reading and once writing."""

import time
from collections.abc import Callable, Collection, Mapping

from osdc_config import Module
from osdc_generators import Blueprint, Step, TerraformRoot, render, unknowns_in

from ._adapters.tofu import TofuPlan
from ._errors import Cancelled, DeployError
from ._executors import EXECUTORS
from ._executors.retire import retire
from ._executors.run import Run
from ._identity import verify_identity
from ._operation import exclusive, operation
from ._rendering import expand
from ._results import DESTROYS_DATA, Plan, Report
from ._schedule import run_graph
from ._target import Target


def _execute(blueprint: Blueprint, run: Run) -> None:
    def evaluate() -> list[Step]:
        run.gave_unknown = False
        return expand(run.module, blueprint.steps(run.module, run), run.environ)

    steps, index = evaluate(), 0
    while index < len(steps):
        step = steps[index]
        executor = EXECUTORS[type(step)]
        if not run.is_applying:
            executor.diff(run, step)
        elif unknowns := unknowns_in(step):
            raise DeployError(f"{', '.join(unknowns)} is still unknown; deploy the component that provides it first")
        else:
            executor.apply(run, step)
        if isinstance(step, TerraformRoot) or (run.is_applying and run.gave_unknown):
            # Outputs have changed or are about to, or an object that the component reads may now exist.
            steps = evaluate()
        index += 1


def _walk(blueprint: Blueprint, runs: Mapping[str, Run], target: Target, *, serial: bool) -> None:
    def work(name: str) -> None:
        run = runs[name]
        target.emit("started", component=name)
        try:
            (retire if run.module in blueprint.graph.disabled else _execute)(blueprint, run)
        except Exception as error:
            target.emit("failed", str(error).partition("\n")[0], name)
            error.add_note(f"in component {name}")
            raise
        count = len(run.changes)
        target.emit("finished", f"{count or 'no'} change{'' if count == 1 else 's'}", name)

    run_graph(list(runs), blueprint.graph.waits_for, work, serial=serial, on_interrupt=target.processes.cancel)


def _selected(blueprint: Blueprint, only: Collection[str] | None) -> list[Module]:
    modules = [
        module for module in blueprint.graph.modules + blueprint.graph.disabled if only is None or module.name in only
    ]
    if absent := set(only or ()) - {module.name for module in modules}:
        raise DeployError(f"cluster '{blueprint.cluster.id}' has no component {', '.join(sorted(absent))}")
    return modules


def plan(target: Target, *, only: Collection[str] | None = None, serial: bool = False) -> Plan:
    """What a deploy of the whole cluster, or of the components in `only`, would change. Writes nothing, locks nothing.

    Raises ConfigError before AWS is contacted if the cluster's files hold an error.
    """
    rendering = render(target.workspace, target.cluster.id)
    modules = _selected(rendering.blueprint, only)
    target.emit("phase", f"Planning {target.cluster.id}")
    verify_identity(target)
    saved: dict[str, TofuPlan | None] = {}
    runs = {module.name: Run(target, module, is_applying=False, terraform=saved) for module in modules}
    _walk(rendering.blueprint, runs, target, serial=serial)
    return Plan(
        cluster_id=target.cluster.id,
        changes={name: run.changes for name, run in runs.items()},
        consequences=[consequence for run in runs.values() for consequence in run.consequences],
        warnings=rendering.warnings,
        terraform=saved,
    )


def _refuse_destruction(planned: Plan) -> None:
    if losses := [each.message for each in planned.consequences if each.code == DESTROYS_DATA]:
        hint = "Nothing was changed. If this is intended, pass --allow-destroy."
        raise DeployError("\n".join([*losses, hint]))


def apply(target: Target, planned: Plan, *, serial: bool = False, allow_destroy: bool = False) -> Report:
    """Carry out a plan that was made on this target. A DeployError has the partial Report in `report`.

    Destroying the cluster, its VPC, its key, a bucket, a file system or a Harbor project needs `allow_destroy`.
    """
    if planned.cluster_id != target.cluster.id:
        raise DeployError(f"the plan is for '{planned.cluster_id}', not '{target.cluster.id}'")
    if not allow_destroy:
        _refuse_destruction(planned)
    target.emit("phase", f"Deploying {target.cluster.id}")
    blueprint, saved, started = (
        Blueprint(target.workspace, target.cluster.id),
        dict(planned.terraform),
        time.monotonic(),
    )
    modules = _selected(blueprint, planned.changes)
    runs = {
        module.name: Run(target, module, is_applying=True, terraform=saved, allow_destroy=allow_destroy)
        for module in modules
    }

    def report() -> Report:
        return Report(target.cluster.id, {name: run.changes for name, run in runs.items()}, time.monotonic() - started)

    try:
        _walk(blueprint, runs, target, serial=serial)
    except DeployError as error:
        error.report = report()
        raise
    return report()


def deploy(
    target: Target,
    *,
    confirm: Callable[[Plan], bool],
    only: Collection[str] | None = None,
    serial: bool = False,
    allow_destroy: bool = False,
) -> Report:
    """Check, plan, ask `confirm`, and apply. Raises Cancelled if `confirm` declines."""
    with exclusive(target, "deploy"):
        planned = plan(target, only=only, serial=serial)
        if not confirm(planned):
            raise Cancelled("cancelled; nothing was changed")
        with operation(target, "deploy"):
            return apply(target, planned, serial=serial, allow_destroy=allow_destroy)
