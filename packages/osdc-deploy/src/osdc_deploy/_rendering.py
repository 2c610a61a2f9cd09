"""Rendering in full: what the generators give, with each kustomization expanded by the real kustomize."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace

import osdc_generators
from osdc_config import Module, Workspace, parse_documents
from osdc_generators import Kustomization, Objects, Rendering, Step, owned_by

from ._adapters.process import Processes
from ._adapters.toolchain import Toolchain


def expand(module: Module, steps: Iterable[Step], environ: Mapping[str, str]) -> list[Step]:
    expanded: list[Step] = []
    for step in steps:
        if isinstance(step, Kustomization):
            built = Processes(environ).output([Toolchain(environ).path("kustomize"), "build", step.directory])
            step = owned_by(module, Objects(parse_documents(built.encode(), step.directory)))
        expanded.append(step)
    return expanded


def render(workspace: Workspace, cluster_id: str, *, environ: Mapping[str, str] = os.environ) -> Rendering:
    """Check and evaluate a cluster offline. Raises ConfigError, or ToolError if a kustomization does not build."""
    rendering = osdc_generators.render(workspace, cluster_id)
    components = [replace(each, steps=expand(each.module, each.steps, environ)) for each in rendering.components]
    return replace(rendering, components=components)
