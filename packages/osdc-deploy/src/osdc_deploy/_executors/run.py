"""What an executor works with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from osdc_config import Module
from osdc_generators import Change, Unknown

from .._adapters.kube import Kube
from .._adapters.tofu import TofuPlan
from .._errors import DeployError
from .._results import Consequence
from .._target import Target


@dataclass
class Run:
    """One component's part of a plan or an apply. It is the component's LiveValues and its actions' LiveCluster."""

    target: Target
    module: Module
    is_applying: bool
    # By slot, shared between components. None marks a root that cannot be planned until another is applied.
    terraform: dict[str, TofuPlan | None]
    changes: list[Change] = field(default_factory=list)
    consequences: list[Consequence] = field(default_factory=list)

    @property
    def kube(self) -> Kube:
        return self.target.kube

    @property
    def environ(self) -> Mapping[str, str]:
        return self.target.environ

    def warn(self, message: str) -> None:
        self.target.emit("warning", message, self.module.name)

    def progress(self, message: str) -> None:
        self.target.emit("progress", message, self.module.name)

    def record(self, change: Change) -> None:
        self.changes.append(change)
        if self.is_applying:
            self.progress(str(change))

    def output(self, slot: str, name: str) -> Any:
        outputs = self.target.outputs(slot)
        if slot in self.terraform:
            pending = self.terraform[slot]
            if pending is None or name in pending.changed_outputs:
                return Unknown.of(f"{slot}.{name}")
        if outputs is None:
            return Unknown.of(f"{slot}.{name}")
        if name not in outputs:
            raise DeployError(f"the terraform root '{slot}' has no output '{name}'")
        return outputs[name]

    def runner_image(self) -> str:
        return self.target.runner_image.image(record=self.is_applying)
