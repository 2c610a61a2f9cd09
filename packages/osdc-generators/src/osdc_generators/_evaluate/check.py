"""Evaluating and checking clusters, offline."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from osdc_config import ConfigError, Finding, Position, Workspace
from osdc_config._internal import Module, group_findings, raise_for_errors

from .._model.component import Component
from .._model.live import Offline
from .._model.steps import Step
from .._reference.repository_rules import check_files_are_read, check_migrated
from .blueprint import Blueprint
from .object_rules import check_objects, check_tolerations
from .rendering import Rendering
from .rules import collecting, run_rules
from .sources import Sources
from .workflow_copies import check_workflow_copies

Expander = Callable[[Module, Sequence[Step]], Sequence[Step]]
"""Turns a component's kustomizations into objects. That takes a process, so `osdc_deploy` supplies it."""


def examine(sources: Sources, cluster_id: str, expand: Expander | None) -> tuple[Rendering, list[Finding]]:
    """Render as much of the cluster as its mistakes allow, and return that with all its findings.

    Raises ConfigError only if it cannot even tell which components the cluster has.
    """
    raise_for_errors(check_migrated(sources.workspace))
    blueprint = Blueprint(sources.workspace, cluster_id, sources=sources, salvage=True)
    findings = [*blueprint.findings, *blueprint.definitions.findings]
    findings += check_files_are_read(sources.workspace, blueprint.graph.modules)
    components = []
    for module in blueprint.graph.modules:
        steps = None
        with collecting(findings, module.folders[0].path):
            steps = blueprint.steps(module, Offline())
        if steps is not None:
            try:
                components.append(Component(module, expand(module, steps) if expand else steps))
            except ConfigError as error:
                findings += error.findings
    rendering = Rendering(blueprint, components, ())
    for module in blueprint.graph.modules:
        findings += run_rules(module, rendering)
    findings += check_objects(components)
    for component in components:
        with collecting(findings, component.module.folders[0].path):
            findings += check_tolerations(component, rendering)
    # What is wrong with a built-in value has no line of its own.
    here = blueprint.cluster.position()
    return rendering, [finding if finding.position else replace(finding, position=here) for finding in findings]


def render(workspace: Workspace, cluster_id: str, *, expand: Expander | None = None) -> Rendering:
    """Check and evaluate a cluster. Starts no process, so without `expand` a kustomization stays a step of its own.

    Raises ConfigError with all of the cluster's findings if any is an error.
    """
    return next(render_each(workspace, [cluster_id], expand=expand))


def render_each(
    workspace: Workspace, cluster_ids: Iterable[str], *, expand: Expander | None = None
) -> Iterator[Rendering]:
    """Render the clusters in turn, as `render` does, and read the files that they share only once."""
    sources = Sources(workspace)
    for cluster_id in cluster_ids:
        rendering, findings = examine(sources, cluster_id, expand)
        yield replace(rendering, warnings=raise_for_errors(findings))


def check(
    workspace: Workspace,
    cluster_ids: Iterable[str] | None = None,
    *,
    expand: Expander | None = None,
    progress: Callable[[float], object] | None = None,
) -> tuple[Finding, ...]:
    """Check the clusters, by default all. Errors come first, findings are in file order, and repeats are grouped.

    `progress` hears the share of the clusters that is done. Raises only UnknownClusterError.
    """
    sources = Sources(workspace)
    chosen = workspace.cluster_ids if cluster_ids is None else list(cluster_ids)
    findings = list(check_workflow_copies(workspace))
    if not workspace.cluster_ids:
        hint = "Add one under 'clusters'."
        findings.append(Finding.warning("no-clusters", "there is no cluster", Position(workspace.file, 1), hint))
    for done, cluster_id in enumerate(chosen):
        if progress:
            progress(done / len(chosen))
        try:
            found: Sequence[Finding] = examine(sources, cluster_id, expand)[1]
        except ConfigError as error:
            found = error.findings
        if len(chosen) > 1:
            found = [replace(finding, clusters=(cluster_id,)) for finding in found]
        findings += found
    return tuple(sorted(group_findings(findings), key=reading_order))


def reading_order(finding: Finding) -> tuple[str, str, int]:
    """Give the key that sorts errors before warnings, then by file and line."""
    file, line = finding.position or ("", 0)
    return finding.severity, str(file), line or 0
