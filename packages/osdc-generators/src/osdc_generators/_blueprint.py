"""One cluster's components, ready to be checked and evaluated."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import ModuleType

from osdc_config import ConfigError, Finding, Module, Position, Workspace

from . import kube, names
from ._context import Context
from ._definitions import Definitions, check_definitions
from ._instances import InstanceFacts
from ._live import LiveValues, Offline
from ._module_code import blaming, load_code
from ._steps import Objects, Step


def owned_by(module: Module, step: Objects) -> Objects:
    """The step with its objects labelled as the component's. Raises ConfigError for what is no Kubernetes object."""
    for item in step.objects:
        metadata = item.get("metadata") if isinstance(item, dict) else None
        if not (isinstance(metadata, dict) and metadata.get("name") and item.get("apiVersion") and item.get("kind")):
            message = f"an object of '{module.name}' lacks apiVersion, kind or metadata.name"
            raise ConfigError(Finding.error("wrong-shape", message, Position(module.folders[0].path)))
    return replace(step, objects=[kube.labelled(item, {names.MODULE_LABEL: module.name}) for item in step.objects])


class Blueprint:
    """Raises ConfigError if the cluster's settings or its module list are wrong."""

    def __init__(self, workspace: Workspace, cluster_id: str) -> None:
        self.workspace = workspace
        self.cluster = workspace.cluster(cluster_id)
        self.graph = workspace.graph(cluster_id)
        self._code: dict[Path, ModuleType | None] = {}

    @cached_property
    def instances(self) -> InstanceFacts:
        return InstanceFacts.load(self.workspace.root)

    @cached_property
    def definitions(self) -> Definitions:
        return Definitions.load(self.graph.modules)

    @cached_property
    def startup_taints(self) -> list[str]:
        declared = {module.spec.startup_taint for module in self.graph.modules}
        return sorted(names.STARTUP_TAINT_PREFIX + taint for taint in declared if taint)

    @cached_property
    def taint_exemptions(self) -> dict[str, tuple[str, ...]]:
        """For each startup taint, the runner classes whose nodes get neither it nor its gate."""
        return {
            names.STARTUP_TAINT_PREFIX + module.spec.startup_taint: module.spec.exempt_runner_classes
            for module in self.graph.modules
            if module.spec.startup_taint
        }

    def code(self, folder: Path) -> ModuleType | None:
        """A folder's `module.py`, loaded once."""
        if folder not in self._code:
            file = folder / "module.py"
            self._code[folder] = load_code(file) if file.is_file() else None
        return self._code[folder]

    def check_shared(self) -> Iterator[Finding]:
        """What belongs to no single component."""
        yield from self.workspace.warnings(self.cluster.id)
        yield from check_definitions(self.cluster, self.definitions)

    def check(self, module: Module) -> list[Finding]:
        """What the component's own `check`, and those that it inherits, find."""
        findings: list[Finding] = []
        for folder in module.folders:
            if check := getattr(self.code(folder.path), "check", None):
                with blaming(folder.path / "module.py"):
                    findings += check(Context(self, module, Offline()))
        return findings

    def steps(self, module: Module, live: LiveValues) -> list[Step]:
        """The component's steps, given what is known of the cluster. Raises ConfigError."""
        steps = Context(self, module, live).inherited()
        position = Position(module.folders[0].path)
        if not steps:
            raise ConfigError(Finding.error("empty-module", f"'{module.name}' deploys nothing", position))
        for step in steps:
            if not isinstance(step, Step):
                message = f"steps() of '{module.name}' gave a {type(step).__name__}, which is no step"
                raise ConfigError(Finding.error("module-code", message, position, "Wrap objects in Objects([...])."))
        return [owned_by(module, step) if isinstance(step, Objects) else step for step in steps]
