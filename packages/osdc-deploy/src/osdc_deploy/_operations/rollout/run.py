"""Rolling a change out over several clusters, wave by wave."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

from osdc_config import OsdcError, Workspace
from osdc_config._internal import ENVIRON, raise_for_errors

from ..._core.errors import Cancelled, DeployError, Incomplete
from ..._engine.rendering import check
from ..._engine.schedule import run_graph
from ..._target.identity import verify_identity
from ..._target.target import Target
from .order import Coverage, Halted, Label, OpenTarget, configured_labels, plan_waves, select_clusters
from .record import reopen
from .result import ClusterProgress, Rollout, ServedLabel, explain_failure
from .turn import Procedure, Turn, Verification


def roll_out(
    workspace: Workspace,
    cluster_ids: Iterable[str] | None = None,
    *,
    dry_run: bool = False,
    confirm: Callable[[Rollout], bool] = lambda _: True,
    open_target: Callable[[str], AbstractContextManager[Target]] | None = None,
    watch_seconds: float = 0,
    extra_check: Callable[[Target], str | None] | None = None,
    taint: bool = False,
    allow_outage: bool = False,
    allow_destroy: bool = False,
    allow_mass_delete: bool = False,
    environ: Mapping[str, str] = ENVIRON,
) -> Rollout:
    """Deploy clusters in the order of their `ci` blocks, and verify each. Calling it again resumes.

    Raises ConfigError, or DeployError for a cluster that cannot be reached, before any deploy. A later failure raises
    Incomplete, whose `result` is the Rollout and whose message says how to go back.

    Args:
        cluster_ids: By default every cluster. `all` stands for production, and `all-<chain>` for one of its chains.
        dry_run: Only work out the waves, offline.
        confirm: Is given the dry run's result. Cancelled is raised if it declines.
        open_target: Makes a new Target for a cluster's id, by default with `environ`. It is called several times and
            from several threads, also for clusters outside the rollout that share a label with one inside.
        watch_seconds: How long to watch each cluster after its deploy.
        extra_check: One more part of each verification. It returns what is wrong, or None.
        taint: Taint each cluster's runner nodes after its deploy.
        allow_outage: Change a cluster although no other that serves its labels is known to take their jobs.
    """
    if not 0 <= watch_seconds < math.inf:
        raise DeployError(f"watch_seconds is {watch_seconds}; expected a number from 0")
    names = workspace.cluster_ids if cluster_ids is None else cluster_ids
    chosen = {cluster.id for name in names for cluster in select_clusters(workspace, name)}
    in_file_order = [cluster_id for cluster_id in workspace.cluster_ids if cluster_id in chosen]
    if not in_file_order:
        raise DeployError("there is no cluster to roll out to")
    raise_for_errors(check(workspace, in_file_order, environ=environ))
    labels = configured_labels(workspace)
    waves = plan_waves([workspace.cluster(cluster_id) for cluster_id in in_file_order], labels)
    by_cluster = {cluster_id: ClusterProgress(cluster_id) for wave in waves for cluster_id in wave}
    preview = Rollout(waves, by_cluster, _servers_by_label(labels, chosen), dry_run=True)
    if dry_run:
        return preview
    if not confirm(preview):
        raise Cancelled("cancelled; nothing was changed")

    open_target = open_target or partial(Target, workspace, environ=environ)
    _prepare(list(by_cluster), open_target)
    procedure = Procedure(
        Verification(watch_seconds, extra_check),
        Coverage(labels, open_target, allow_outage=allow_outage),
        taint,
        {"allow_destroy": allow_destroy, "allow_mass_delete": allow_mass_delete},
    )
    rollout = replace(preview, dry_run=False)
    for wave in waves:
        turns = {cluster_id: Turn(cluster_id, labels[cluster_id], procedure) for cluster_id in wave}
        _Wave(turns, open_target, procedure.coverage).run()
        rollout = replace(rollout, clusters={**rollout.clusters, **{name: turns[name].progress for name in wave}})
        if any(turn.progress.is_failure for turn in turns.values()):
            raise Incomplete(explain_failure(rollout), rollout)
    return rollout


def _servers_by_label(labels: Mapping[str, frozenset[Label]], chosen: set[str]) -> list[ServedLabel]:
    """Pair each label of the chosen clusters with all the clusters that serve it."""
    of_chosen = {label for cluster_id in chosen for label in labels[cluster_id]}
    # Several organisations may have a label of one name.
    pairs = {(label.name, tuple(name for name in labels if label in labels[name])) for label in of_chosen}
    return [ServedLabel(label, list(clusters)) for label, clusters in sorted(pairs)]


def _prepare(cluster_ids: Sequence[str], open_target: OpenTarget) -> None:
    """Reach every cluster before the first one changes, and resume each that a killed rollout left drained."""
    problems = []
    for cluster_id in cluster_ids:
        try:
            with open_target(cluster_id) as target:
                if target.cluster.id != cluster_id:
                    raise DeployError(f"open_target gave a Target for '{target.cluster.id}'")
                verify_identity(target)
                reopen(target)
        except DeployError as error:
            problems.append(f"{cluster_id}: {error}")
    if problems:
        raise DeployError("\n".join(["no cluster was deployed, because not all are ready:", *problems]))


class _Wave:
    """Clusters that take their turns side by side. A failure lets those that have begun to change finish."""

    def __init__(self, turns: Mapping[str, Turn], open_target: OpenTarget, coverage: Coverage) -> None:
        self._turns = turns
        self._open_target = open_target
        self._coverage = coverage
        self._targets: list[Target] = []
        self._is_interrupted = False

    def run(self) -> None:
        waits_for = dict.fromkeys(self._turns, frozenset[str]())
        run_graph(list(self._turns), waits_for, self._work_on, serial=False, on_interrupt=self._interrupt)

    def _interrupt(self) -> None:
        self._is_interrupted = True
        for target in self._targets:
            target.processes.cancel()

    def _work_on(self, cluster_id: str) -> None:
        turn = self._turns[cluster_id]
        try:
            with self._coverage.turn_of(cluster_id), self._open_target(cluster_id) as target:
                self._targets.append(target)
                if self._is_interrupted:
                    raise Cancelled("interrupted")
                turn.take(target)
        except Halted:
            turn.progress = ClusterProgress(cluster_id)
        except OsdcError as error:
            reason = " ".join([str(error), *(f"({note})" for note in getattr(error, "__notes__", ()))])
            status = turn.progress.status if turn.progress.is_failure else "refused"
            turn.progress = replace(turn.progress, status=status, reason=reason)
        finally:
            if turn.progress.drained and turn.progress.is_failure:
                self._reopen(turn)

    def _reopen(self, turn: Turn) -> None:
        cluster_id = turn.progress.cluster_id
        try:
            # A new Target, since one that was interrupted does nothing more.
            with self._open_target(cluster_id) as target:
                reopen(target)
        except OsdcError as error:
            advice = f"It may still be drained: {error}. Run: osdc resume-runners {cluster_id}"
            turn.progress = replace(turn.progress, reason=f"{turn.progress.reason}\n{advice}")
