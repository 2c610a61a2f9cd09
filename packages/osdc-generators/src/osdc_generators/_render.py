"""A cluster as values, offline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from osdc_config import ConfigError, Finding, Module, Workspace, raise_for_errors

from ._blueprint import Blueprint
from ._live import Manifest, Offline
from ._nodes import Node, nodes_of
from ._steps import Chart, HelmRelease, Objects, Step, releases_in


@dataclass(frozen=True)
class Component:
    module: Module
    steps: Sequence[Step]

    @property
    def name(self) -> str:
        return self.module.name

    @property
    def objects(self) -> list[Manifest]:
        return [item for step in self.steps if isinstance(step, Objects) for item in step.objects]

    @property
    def releases(self) -> list[HelmRelease]:
        return list(releases_in(self.steps))

    def to_dict(self) -> dict[str, Any]:
        releases = [
            {
                "name": release.name,
                "namespace": release.namespace,
                "chart": release.chart.reference,
                "version": release.chart.version,
                "values": release.values,
            }
            for release in self.releases
        ]
        return {"name": self.name, "objects": self.objects, "releases": releases}


@dataclass(frozen=True)
class Rendering:
    """Every component in deploy order; values that need a live cluster are unknowns."""

    blueprint: Blueprint
    components: Sequence[Component]
    warnings: Sequence[Finding]

    @property
    def charts(self) -> list[Chart]:
        """Each chart once."""
        return list(dict.fromkeys(release.chart for component in self.components for release in component.releases))

    @cached_property
    def nodes(self) -> list[Node]:
        """A node of each runner pool in the cluster's region, with the DaemonSets that land on it."""
        return nodes_of(self.blueprint, self.components)

    def component(self, name: str) -> Component:
        """Raises KeyError if the cluster has no such component."""
        return {component.name: component for component in self.components}[name]

    def to_dict(self) -> dict[str, Any]:
        components = [component.to_dict() for component in self.components]
        return {"cluster": self.blueprint.cluster.id, "components": components}


def render(workspace: Workspace, cluster_id: str) -> Rendering:
    """Check and evaluate a cluster. Starts no process, so a kustomization stays a step of its own.

    Raises ConfigError with the mistakes of all components.
    """
    blueprint = Blueprint(workspace, cluster_id)
    findings = list(blueprint.check_shared())
    components = []
    for module in blueprint.graph.modules:
        try:
            findings += blueprint.check(module)
            components.append(Component(module, blueprint.steps(module, Offline())))
        except ConfigError as error:
            findings += error.findings
    return Rendering(blueprint, components, raise_for_errors(findings))
