"""Evaluating a component against a live cluster."""

from base64 import b64decode
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from osdc_generators import Manifest, Step, Unknown
from osdc_generators._internal import Blueprint, Offline
from osdc_generators._internal.live import LockKind, Vpc

from .._adapters.hosts import addresses_of
from .._adapters.tofu import TofuPlan
from .._core.errors import DeployError
from .._target.reader import ClusterReader
from .._target.target import Target
from .._target.vpc import read_vpc
from .executors.run import Run
from .rendering import expand
from .unknowns import steps_with_unknowns


@dataclass(frozen=True)
class Evaluation:
    """A component's steps, and what they rest on.

    Attributes:
        is_provisional: It read something that an apply may change or has to settle, so an apply evaluates it again.
        read_absent_object: It read an object that did not exist, which one of its own steps may create.
        read_absent_output: It read an output that its own terraform lacks so far, and may be about to add.
    """

    steps: Sequence[Step] = ()
    is_provisional: bool = False
    read_absent_object: bool = False
    read_absent_output: bool = False


class ClusterValues:
    """What a component reads while it is evaluated: the LiveValues of a real cluster.

    An output that one of the `pending` terraform plans will change is unknown. So is one that is missing from a root
    that is still `unplanned`: it may be new, or the root's last apply may have stopped halfway.
    """

    def __init__(
        self,
        target: Target,
        pending: Mapping[str, TofuPlan | None],
        *,
        locks_runner_image: bool,
        unplanned: Collection[str] = (),
    ) -> None:
        self._target = target
        self._pending = pending
        self._locks_runner_image = locks_runner_image
        self._unplanned = unplanned
        self._locked: dict[tuple[LockKind, str], str] = {}
        self.is_provisional = False
        self.read_absent_output = False
        self.read_absent_object = False

    def output(self, slot: str, name: str) -> Any:
        outputs = self._target.outputs(slot)
        if outputs is None or self._will_change(slot, name):
            self.is_provisional = True
            return Offline().output(slot, name)
        if name in outputs:
            return outputs[name]
        if slot not in self._unplanned:
            raise DeployError(f"the terraform root '{slot}' has no output '{name}'")
        self.is_provisional = self.read_absent_output = True
        return Offline().output(slot, name)

    def runner_image(self) -> str:
        # A plan only reads the lock, so the apply has to ask again in order to write it.
        self.is_provisional = True
        return self._target.runner_image.image(record=self._locks_runner_image)

    def locked(self, kind: LockKind, name: str) -> str:
        self.is_provisional = True
        # Every pool asks for its AMI, and each answer of the lock takes a request.
        if (kind, name) not in self._locked:
            self._locked[kind, name] = self._target.node_lock.value(kind, name, record=self._locks_runner_image)
        return self._locked[kind, name]

    def ecr_registry(self) -> str:
        return self._target.ecr.host

    def vpc(self) -> Vpc | Unknown:
        described = self._target.description
        if described is None:
            self.is_provisional = True
            return Offline().vpc()
        return read_vpc(self._target, described["resourcesVpcConfig"]["vpcId"])

    def addresses(self, host: str) -> Sequence[str] | None:
        return addresses_of(host, self._target.environ)

    def read(self, api_version: str, kind: str, name: str, namespace: str | None = None) -> Manifest | Unknown:
        # An earlier step may create or change it.
        self.is_provisional = True
        live = ClusterReader(self._target).get(api_version, kind, name, namespace)
        if live is None:
            self.read_absent_object = True
            return Offline().read(api_version, kind, name, namespace)
        if kind == "Secret":
            for encoded in live.get("data", {}).values():
                self._target.secrets.add(b64decode(encoded).decode(errors="replace"))
        return live

    def _will_change(self, slot: str, name: str) -> bool:
        if slot not in self._pending:
            return False
        plan = self._pending[slot]
        return plan is None or name in plan.changed_outputs


def evaluate(blueprint: Blueprint, run: Run, own_slots: Collection[str] = ()) -> Evaluation:
    """Work out the steps of the run's component from the cluster as it is now. A plan names the component's roots."""
    unplanned = [slot for slot in own_slots if slot not in run.terraform]
    values = ClusterValues(run.target, run.terraform, locks_runner_image=run.is_applying, unplanned=unplanned)
    steps = expand(run.module, steps_with_unknowns(blueprint, run.module, values), run.target.environ)
    return Evaluation(steps, values.is_provisional, values.read_absent_object, values.read_absent_output)
