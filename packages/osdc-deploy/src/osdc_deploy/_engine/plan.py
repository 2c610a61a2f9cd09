"""Planning: comparing each step with the cluster, and writing nothing."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from osdc_config import OsdcError
from osdc_config._internal import Module
from osdc_generators import Rendering, TerraformRoot
from osdc_generators._internal import Blueprint

from .._core.consequences import Consequence
from .._core.errors import DeployError
from .._core.plan import Plan
from .._reference.state import require_adopted
from .._target.identity import moved_region, verify_caller, verify_identity
from .._target.inventory import read_inventories
from .._target.target import Target
from .evaluation import evaluate
from .executors import executor_of
from .executors.root_plans import planning_early
from .executors.run import Options, Run, TerraformPlans
from .prune import Ledger, rebuild_inventories
from .rendering import render
from .review import review
from .schedule import for_each_component
from .survey import Survey, Work


def plan(
    target: Target,
    *,
    only: Collection[str] | None = None,
    serial: bool = False,
    force_upgrade: bool | None = None,
    force_mirror: bool | None = None,
    releases_at_once: int | None = None,
    objects_at_once: int | None = None,
) -> Plan:
    """Work out what a deploy would change. Writes nothing and locks nothing.

    Raises ConfigError before AWS is contacted if the cluster's files hold an error. `apply` keeps the options below.

    Args:
        only: The components to plan; by default all.
        serial: Work on one component at a time.
        force_upgrade: Upgrade unchanged Helm releases too. By default `$HELM_FORCE_UPGRADE`, else no.
        force_mirror: Copy the mirrored images to ECR again. By default `$MIRROR_FORCE`, else no.
        releases_at_once: How many releases to work on at a time. By default `$ARC_RUNNERS_MAX_PARALLEL`, else 10.
        objects_at_once: How many objects to work on at a time. By default `$NODEPOOLS_MAX_PARALLEL`, else 10.
    """
    options = Options.choose(
        target.switches,
        force_upgrade=force_upgrade,
        force_mirror=force_mirror,
        releases_at_once=releases_at_once,
        objects_at_once=objects_at_once,
    )
    rendering = check_offline(target)
    verify_caller(target)
    if problem := moved_region(target):
        # Anything else that it said would be about the empty region.
        return Plan(target.cluster.id, {}, [Consequence("immutable-setting", problem, blocks=True)], rendering.warnings)
    verify_identity(target)
    return plan_rendering(target, rendering, options, only=only, serial=serial)


def check_offline(target: Target) -> Rendering:
    """Render the cluster, and check the variables that its steps read. Contacts nothing."""
    rendering = render(target.workspace, target.cluster.id, environ=target.environ)
    for component in rendering.components:
        for step in component.steps:
            try:
                executor_of(step).check_environment(target.environ)
            except OsdcError as error:
                raise DeployError(str(error)) from error
    return rendering


def plan_rendering(
    target: Target, rendering: Rendering, options: Options, *, only: Collection[str] | None, serial: bool
) -> Plan:
    """Plan a cluster that has been checked, and whose identity has been verified."""
    with target.asking_once_whether_it_exists():
        return _plan(target, rendering, options, only=only, serial=serial)


def _plan(
    target: Target, rendering: Rendering, options: Options, *, only: Collection[str] | None, serial: bool
) -> Plan:
    blueprint = rendering.blueprint
    require_adopted(target, terraform_roots(rendering, blueprint.graph.modules))
    target.emit("phase", f"Planning {target.cluster.id}")
    options = replace(options, operators_namespaces=_operators_namespaces(rendering))
    terraform: TerraformPlans = {}
    modules = _selected(blueprint, only)
    with planning_early(target, [] if serial else terraform_roots(rendering, modules)) as early:
        start = partial(Run.start, target, is_applying=False, options=options, terraform=terraform, early_plans=early)
        components = {module.name: Work(start(module)) for module in modules}
        inventories = read_inventories(target)
        for_each_component(target, blueprint, list(components.values()), partial(_compare, rendering), serial=serial)
    inventories |= rebuild_inventories(target, components, inventories)
    doomed = Ledger(rendering, components, inventories).plan_prune()
    survey = Survey(
        target,
        components,
        inventories,
        rendering,
        terraform,
        is_whole=only is None,
        doomed=doomed,
        is_first=not target.exists(),
    )
    changes = {name: work.changes for name, work in components.items()}
    return Plan(target.cluster.id, changes, review(survey), rendering.warnings, survey)


def _selected(blueprint: Blueprint, only: Collection[str] | None) -> list[Module]:
    """Return the components to plan. Those that are switched off are among them, since they may have to be pruned."""
    modules = [*blueprint.graph.modules, *blueprint.graph.disabled]
    if only is None:
        return modules
    if absent := set(only) - {module.name for module in modules}:
        raise DeployError(f"cluster '{blueprint.cluster.id}' has no component {', '.join(sorted(absent))}")
    return [module for module in modules if module.name in only]


def _operators_namespaces(rendering: Rendering) -> frozenset[str]:
    """Return the namespaces in which the cluster's components look for a Secret of the operator's."""
    steps = (step for component in rendering.components for step in component.steps)
    return frozenset(secret.namespace for step in steps for secret in executor_of(step).needs().secrets)


def terraform_roots(rendering: Rendering, modules: Collection[Module]) -> list[TerraformRoot]:
    """Return the terraform roots of some components."""
    names = {module.name for module in modules}
    steps = [step for component in rendering.components if component.name in names for step in component.steps]
    return [step for step in steps if isinstance(step, TerraformRoot)]


def _compare(rendering: Rendering, work: Work) -> None:
    """Compare each of a component's steps with the cluster."""
    run, blueprint = work.run, rendering.blueprint
    own_slots = [root.slot for root in terraform_roots(rendering, [work.module])]
    work.evaluation = evaluate(blueprint, run, own_slots)
    # By position, because the list is replaced whenever the component is evaluated again.
    position = 0
    while position < len(work.steps):
        step = work.steps[position]
        executor, entries_before = executor_of(step), run.journal.size
        executor.compare(run)
        has_changes = run.journal.size != entries_before
        if not has_changes:
            work.unchanged.append(step)
        if executor.changes_outputs and (has_changes or work.evaluation.read_absent_output):
            work.evaluation = evaluate(blueprint, run, own_slots)
        position += 1
