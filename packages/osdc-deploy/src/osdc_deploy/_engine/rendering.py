"""Rendering in full: what the generators give, with each kustomization expanded by the real kustomize."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import osdc_generators
from osdc_config import ConfigError, Finding, Position, Workspace
from osdc_config._internal import ENVIRON, KUSTOMIZE_PHASE, Module
from osdc_generators import Kustomization, Rendering, Step
from osdc_generators._internal import Proof, render_each

from .._core.errors import DeployError


def expand(module: Module, steps: Iterable[Step], environ: Mapping[str, str]) -> list[Step]:
    """Return the steps in their final form, which turns each kustomization into its objects."""
    steps = list(steps)
    if not any(isinstance(step, Kustomization) for step in steps):
        return steps
    # The executors import every adapter, which an offline command seldom needs and would be slow to start with.
    from .executors import executor_of

    return [executor_of(step).render(module, environ) for step in steps]


def render(workspace: Workspace, cluster_id: str, *, environ: Mapping[str, str] = ENVIRON) -> Rendering:
    """Check and evaluate a cluster offline. Raises ConfigError, or ToolError if a kustomization does not build."""
    return osdc_generators.render(workspace, cluster_id, expand=partial(expand, environ=environ))


def render_all(workspace: Workspace, *, environ: Mapping[str, str] = ENVIRON) -> Iterator[Rendering]:
    """Render every cluster in turn, as `render` does."""
    return render_each(workspace, workspace.cluster_ids, expand=partial(expand, environ=environ))


def _expand_or_report(module: Module, steps: Iterable[Step], environ: Mapping[str, str]) -> list[Step]:
    try:
        return expand(module, steps, environ)
    except DeployError as error:
        position, hint = Position(module.path(KUSTOMIZE_PHASE)), "Run `kustomize build` on that folder."
        raise ConfigError(Finding.error("kustomization", str(error), position, hint)) from error


def check(
    workspace: Workspace,
    cluster_ids: Iterable[str] | None = None,
    *,
    environ: Mapping[str, str] = ENVIRON,
    progress: Callable[[float], object] | None = None,
) -> tuple[Finding, ...]:
    """Return every finding of the clusters, by default all. A kustomization that does not build is one of them."""
    expander = partial(_expand_or_report, environ=environ)
    return osdc_generators.check(workspace, cluster_ids, expand=expander, progress=progress)


def explain(workspace: Workspace, cluster_id: str, runner: str, *, environ: Mapping[str, str] = ENVIRON) -> Proof:
    """Work out where a runner's pods can run, counting the DaemonSets of kustomizations too."""
    return osdc_generators.explain(workspace, cluster_id, runner, expand=partial(expand, environ=environ))
