"""Applying: carrying out a plan, under the cluster's lease."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from osdc_generators import Manifest, Rendering, names
from osdc_generators._internal import unknowns_in

from .._adapters.kube import name_of
from .._builtin.arc import (
    SCALE_SET,
    SCALE_SET_CHART,
    is_outdated,
    is_registered,
    login_problem,
    outdated_advice,
    release_of,
)
from .._core.consequences import ALLOW_DESTROY, ALLOW_MASS_DELETE
from .._core.errors import DeployError, TimedOut
from .._core.plan import Plan
from .._core.report import Report
from .._core.wording import count, listed
from .._target.inventory import read_inventories
from .._target.lease import operation
from .._target.state_locks import require_unlocked
from .._target.target import Target
from .evaluation import Evaluation, evaluate
from .executors import executor_of
from .executors.run import Run
from .prune import Ledger
from .review.deletions import mark_releases_taken_over
from .schedule import for_each_component
from .survey import Survey, Work, survey_of


def apply(
    target: Target, planned: Plan, *, serial: bool = False, allow_destroy: bool = False, allow_mass_delete: bool = False
) -> Report:
    """Carry out a plan that was made on this target, under the cluster's lease. Nothing else is ever deleted.

    Raises Refused if a consequence blocks it. Any other DeployError has the partial Report in `report`.
    """
    started = time.monotonic()
    if planned.cluster_id != target.cluster.id:
        raise DeployError(f"the plan is for '{planned.cluster_id}', not '{target.cluster.id}'")
    if planned.is_impossible:
        planned.require_allowed()
    survey = survey_of(planned)
    if survey.rendering is None or survey.target is not target:
        raise DeployError("the plan was not made by plan() on this Target")
    flags = given_flags(allow_destroy=allow_destroy, allow_mass_delete=allow_mass_delete)
    require_ready(planned, flags)
    application = _Application(survey, survey.rendering, flags)

    def report() -> Report:
        changes = {name: work.changes for name, work in application.components.items()}
        return Report(target.cluster.id, changes, time.monotonic() - started)

    try:
        application.carry_out(serial=serial)
    except DeployError as error:
        error.report = report()
        raise
    return report()


def given_flags(*, allow_destroy: bool, allow_mass_delete: bool) -> list[str]:
    """Return the command line's flags for these arguments, which is how consequences name them."""
    flags = []
    if allow_destroy:
        flags.append(ALLOW_DESTROY)
    if allow_mass_delete:
        flags.append(ALLOW_MASS_DELETE)
    return flags


def require_ready(planned: Plan, flags: Collection[str]) -> None:
    """Raise now, before the first change, for whatever can be known to stop the deploy."""
    survey = survey_of(planned)
    planned.require_allowed(flags)
    for slot in survey.changing_slots:
        require_unlocked(survey.target, slot)
    for work in survey.components.values():
        for step in work.steps:
            if step not in work.unchanged:
                executor_of(step).fetch_ahead(work.run)


class _Application:
    """One apply of one plan: the base, then the modules, then the prune."""

    def __init__(self, survey: Survey, rendering: Rendering, flags: Collection[str]) -> None:
        self._survey = survey
        self._rendering = rendering
        self._target = survey.target
        self._command = _audit_name(survey)
        terraform = dict(survey.terraform)
        self.components: dict[str, Work] = {}
        for name, planned in survey.components.items():
            options = planned.run.options
            run = Run.start(
                self._target, planned.module, is_applying=True, options=options, terraform=terraform, allowed=flags
            )
            self.components[name] = Work(replace(run, is_first_deploy=survey.is_first))

    def carry_out(self, *, serial: bool) -> None:
        target, blueprint = self._target, self._rendering.blueprint
        base = [work for work in self.components.values() if work.module.spec.base]
        modules = [work for work in self.components.values() if not work.module.spec.base]
        with operation(target, self._command):
            target.emit("phase", f"Deploying {target.cluster.id}")
            ledger = Ledger(self._rendering, self.components, {**self._survey.inventories, **read_inventories(target)})
            mark_releases_taken_over(self._survey)
            if base:
                with self._recording_command("deploy-base"):
                    for_each_component(target, blueprint, base, lambda work: self._apply(work, ledger), serial=serial)
            for_each_component(target, blueprint, modules, lambda work: self._apply_module(work, ledger), serial=serial)
            # Before the prune, so that old scale sets stay while their successors get no jobs.
            await_registration(self._survey)
            ledger.prune(self._survey)

    def _recording_command(self, name: str) -> AbstractContextManager[None]:
        """Record a part of the deploy in the audit, unless that part is the whole command."""
        return nullcontext() if name == self._command else self._target.audit.recording("cmd", name)

    def _apply_module(self, work: Work, ledger: Ledger) -> None:
        name = work.module.name
        with self._recording_command(f"deploy-module-{name}"), self._target.audit.recording("module", name):
            self._apply(work, ledger)

    def _apply(self, work: Work, ledger: Ledger) -> None:
        """Apply each of a component's steps."""
        run, blueprint = work.run, self._rendering.blueprint
        planned = self._survey.components[work.module.name]
        if planned.evaluation.is_provisional:
            work.evaluation = evaluate(blueprint, run)
        else:
            # Files that were edited since the plan do not count.
            work.evaluation = Evaluation(planned.steps)
        # By position, because the list is replaced whenever the component is evaluated again.
        position = 0
        while position < len(work.steps):
            step = work.steps[position]
            if unknowns := unknowns_in(step):
                missing = ", ".join(unknowns)
                raise DeployError(f"{missing} is still unknown; deploy the component that provides it first")
            executor, changes_before = executor_of(step), len(work.changes)
            ledger.claim(work)
            if step in planned.unchanged and not self._has_changed_anything():
                executor.await_ready(run)
            else:
                executor.apply(run)
            has_changed = len(work.changes) > changes_before
            # Also after a root that changed nothing: its outputs were unknown if it could not be planned.
            may_matter = executor.changes_outputs or (has_changed and work.evaluation.read_absent_object)
            if may_matter and work.evaluation.is_provisional:
                work.evaluation = evaluate(blueprint, run)
            position += 1

    def _has_changed_anything(self) -> bool:
        """Tell whether the cluster has moved on, so that a step which the plan found unchanged may be so no longer."""
        return any(work.changes for work in self.components.values())


def _audit_name(survey: Survey) -> str:
    """Return the name under which the audit records the deploy."""
    modules = [name for name, work in survey.components.items() if not work.module.spec.base]
    if survey.is_whole or len(modules) > 1:
        return "deploy"
    return f"deploy-module-{modules[0]}" if modules else "deploy-base"


def await_registration(survey: Survey) -> None:
    """Wait until ARC has registered every planned scale set with GitHub. Raises TimedOut, with the likely causes.

    ARC takes them in turn, so the time limit starts again whenever another one is done.
    """
    target, seconds = survey.target, survey.target.switches.listener_check_seconds
    releases = {release.name for release in survey.wanted_releases(SCALE_SET_CHART)}
    if not (releases and seconds):
        return
    waiting = _unregistered(target, releases)

    def no_progress() -> str | None:
        nonlocal waiting
        before, waiting = len(waiting), _unregistered(target, releases)
        return None if len(waiting) < before else f"GitHub has not registered {count(len(waiting), 'scale set')}"

    while waiting:
        try:
            target.wait(time.monotonic() + seconds, no_progress)
        except TimedOut as error:
            raise TimedOut("\n".join([str(error), *_causes(target, waiting)])) from error


def _unregistered(target: Target, releases: Collection[str]) -> list[Manifest]:
    scale_sets = target.kube.find(*SCALE_SET, names.RUNNER_NAMESPACE)
    planned = [each for each in scale_sets if release_of(each) in releases]
    return [each for each in planned if is_outdated(each) or not is_registered(each)]


def _causes(target: Target, waiting: Sequence[Manifest]) -> Iterator[str]:
    if outdated := [name_of(each) for each in waiting if is_outdated(each)]:
        yield f"In the phase Outdated: {listed(outdated)}. {outdated_advice(target.cluster.id)}."
    refused = [each for each in waiting if not is_outdated(each)]
    if not refused:
        return
    yield f"No job reaches {listed(map(name_of, refused))}. The usual causes:"
    for name in _distinct(refused, "githubConfigSecret"):
        secret = target.kube.get("v1", "Secret", name, names.RUNNER_NAMESPACE)
        problem = login_problem(secret) if secret else "does not exist"
        guess = "has credentials that GitHub refuses, or that may not manage runners"
        yield f"- Secret {names.RUNNER_NAMESPACE}/{name} {problem or guess}"
    for group in _distinct(refused, "runnerGroup"):
        yield f"- The runner group '{group}' does not exist on GitHub"
    for url in _distinct(refused, "githubConfigUrl"):
        yield f"- {url} is misspelt, or the App is not installed there"
    log = f"kubectl -n {names.ARC_NAMESPACE} logs deployment/{names.ARC_RELEASE}-gha-rs-controller"
    yield f"The controller keeps trying, and its log has GitHub's answer: {log}"


def _distinct(scale_sets: Sequence[Manifest], field: str) -> list[str]:
    return sorted({each["spec"][field] for each in scale_sets if each["spec"].get(field)})
