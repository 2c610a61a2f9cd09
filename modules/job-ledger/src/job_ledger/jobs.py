"""Puts a job together from its runner, its pods and their nodes, whose changes arrive in no common order."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .state import KILLED, Node, Pod, Runner, State


class Stay(NamedTuple):
    """A pod with its node."""

    pod: Pod
    node: Node | None

    @property
    def until(self) -> int | None:
        """A pod's object can outlast its node."""
        ends = [self.pod.until, self.node.ended_at if self.node else None]
        return min((each for each in ends if each is not None), default=None)

    @property
    def has_lost_its_node(self) -> bool:
        if self.node is None or self.node.has_vanished or self.pod.has_vanished:
            return False
        end = self.pod.exited_at or self.pod.until
        losses = (self.node.unready_at, self.node.ended_at)
        return any(loss is not None and (end is None or loss < end) for loss in losses)


@dataclass(slots=True)
class Job:
    """A runner, with the agent that had its job or would get one, and the pods that this agent made, oldest first."""

    runner: Runner
    agent: Stay | None
    made: list[Stay]
    # The runner's other agents that ran on a single-use node. Root there can have ARC replace a pod that goes on.
    replaced: list[Stay]
    # An agent that waited this long for its job was idle, and not started for it.
    idle_seconds: float
    reclaimed: set[str]

    @property
    def has_begun(self) -> bool:
        """A short job can be over before ARC's listener has named it."""
        has_result = self.agent is not None and self.agent.pod.result not in (None, KILLED)
        return self.runner.job is not None or has_result or bool(self.made)

    @property
    def mode(self) -> str | None:
        return self.agent.pod.mode if self.agent else None

    @property
    def is_self_reported(self) -> bool:
        """Whether the steps ran where they could write what the agent reports."""
        return self.mode is not None and not (self.mode == "container" and self.made)

    @property
    def stays(self) -> list[Stay]:
        return [self.agent, *self.made] if self.agent else self.made

    @property
    def workplace(self) -> Stay | None:
        """Where the steps run."""
        if self.made:
            return self.made[0]
        return None if self.mode == "container" else self.agent

    @property
    def is_warm(self) -> bool:
        waiting_since, assigned_at = self.agent.pod.started_at if self.agent else None, self.runner.assigned_at
        # If the job was named only after its end, it was ARC's listener that was slow.
        if waiting_since is None or assigned_at is None or assigned_at > (self.ended_at or assigned_at):
            return False
        return assigned_at - waiting_since > self.idle_seconds

    @property
    def requested_at(self) -> int:
        """GitHub's own time of queueing reaches no object. An idle runner would have taken an older job."""
        return (self.runner.assigned_at if self.is_warm else None) or self.runner.created_at

    @property
    def started_at(self) -> int | None:
        if self.workplace is None or self.workplace.pod.started_at is None:
            return None
        if self.made:
            return self.workplace.pod.started_at
        return self.runner.assigned_at and max(self.runner.assigned_at, self.workplace.pod.started_at)

    @property
    def ended_at(self) -> int | None:
        """When the agent ended. Its runner can stay for minutes more, until GitHub gives the job up."""
        if self.agent is None:
            return None
        return min((each for each in (self.agent.pod.exited_at, self.agent.until) if each is not None), default=None)

    @property
    def outcome(self) -> tuple[str | None, str | None]:
        """The result, and the cause if the platform ended it."""
        if self.agent is None:
            return None, None
        reported = self.agent.pod.result
        if reported == "succeeded":
            return reported, None
        # An agent that is told to stop says that its job was cancelled.
        cause = self._cause(self.agent, self.agent.pod.deleted_at is not None)
        if reported != "cancelled":
            for stay in self.made:
                # After an agent's death, its pods are deleted as a consequence.
                deleted_at = stay.pod.deleted_at if reported == "failed" else None
                cause = cause or self._cause(stay, deleted_at is not None and deleted_at <= (self.ended_at or 0))
        return "failed" if cause or reported == KILLED else reported, cause

    def _cause(self, stay: Stay, was_deleted: bool) -> str | None:
        cause = stay.pod.cause
        if cause == "out-of-memory":
            return cause
        if stay.has_lost_its_node:
            cause = "node-lost"
        cause = cause or ("pod-deleted" if was_deleted else None)
        if cause and stay.node and not self.reclaimed.isdisjoint(stay.node.objects):
            return "spot-reclaimed"
        return cause


def all_jobs(state: State, idle_seconds: float) -> Iterator[Job]:
    """Yield one for each runner, whether or not it has begun."""
    nodes: dict[str | None, list[Node]] = defaultdict(list)
    for node in sorted(state.nodes.values(), key=lambda each: each.launched_at or 0):
        if "name" in node.facts:
            nodes[node.facts["name"]].append(node)
    pods: dict[str, list[Pod]] = defaultdict(list)
    for pod in sorted(state.pods.values(), key=lambda each: each.created_at):
        pods[pod.agent].append(pod)
    reclaimed = set(state.interruptions.values())

    def stay(pod: Pod) -> Stay:
        # A node is named after its address, which a later one may get.
        namesakes = nodes.get(pod.node_name, ())
        older = [each for each in namesakes if (each.launched_at or 0) <= (pod.placed_at or 0)]
        return Stay(pod, older[-1] if older else None)

    # A runner's name can come again too, so the newest takes its pods first.
    for runner in sorted(state.runners.values(), key=lambda each: -each.created_at):
        named = pods.pop(runner.name, [])
        own = [pod for pod in named if pod.created_at >= runner.created_at]
        pods[runner.name] = named[: len(named) - len(own)]
        agent = _agent(runner, [pod for pod in own if pod.mode])
        made = [stay(pod) for pod in own if not pod.mode]
        others = [stay(pod) for pod in own if pod.mode and pod.started_at and pod is not agent]
        replaced = [each for each in others if each.node and each.node.facts.get("single_use")]
        yield Job(runner, stay(agent) if agent else None, made, replaced, idle_seconds, reclaimed)


def _agent(runner: Runner, pods: list[Pod]) -> Pod | None:
    """ARC replaces a pod that fails before its job, and one that vanishes during it."""
    if runner.assigned_at is not None:
        pods = [pod for pod in pods if pod.created_at <= runner.assigned_at] or pods[:1]
        # Within one second, a pod can be lost and replaced.
        pods = [pod for pod in pods if pod.until is None or pod.until >= runner.assigned_at][:1] or pods
    return pods[-1] if pods else None
