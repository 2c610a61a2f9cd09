"""The simulation behind a replay: jobs claim room, nodes boot, jobs end, and empty nodes go."""

import math
import random
from array import array
from bisect import insort
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from heapq import heappop, heappush
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from osdc_config import OsdcError

from .._instances.resources import Resources
from ._jobs import DAY, Jobs, Progress
from ._model import CapacityModel, NodeType, PodType, RunnerType
from ._packer import Machine, Packer


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """The times and chances that a replay works with.

    The defaults are plausible, not measured. None leaves a choice to the cluster's configuration.
    """

    boot_seconds: float = 120
    """From asking for a node until pods run on it."""
    metal_boot_seconds: float = 600
    """The same for pools marked `baremetal`."""
    start_seconds: float = 20
    """From having room on ready nodes until the job runs."""
    consolidate_seconds: float | None = None
    """How long an empty node stays."""
    shortage: float = 0
    """The chance that EC2 has no instance for a pool, so that the next by weight is tried. The last always has one."""
    packing: Literal["tight", "spread"] | None = None
    """Whether pods go to the fullest node or the emptiest."""
    seed: int = 42

    def __post_init__(self) -> None:
        for name in ("boot_seconds", "metal_boot_seconds", "start_seconds", "consolidate_seconds"):
            if not 0 <= (getattr(self, name) or 0) <= 30 * DAY:
                raise OsdcError(f"{name} is {getattr(self, name)}; expected from 0 to {30 * DAY}")
        if not 0 <= self.shortage <= 1:
            raise OsdcError(f"shortage is {self.shortage}; expected a chance from 0 to 1")

    def __str__(self) -> str:
        stays = "as configured" if self.consolidate_seconds is None else f"for {self.consolidate_seconds:g} s"
        return (
            f"Nodes boot in {self.boot_seconds:g} s (bare metal {self.metal_boot_seconds:g} s), jobs start in "
            f"{self.start_seconds:g} s, empty nodes stay {stays}, packing is {self.packing or 'as configured'}, and "
            f"{self.shortage:.0%} of launches fall back to the next pool."
        )


_REPORT_EVERY = 10_000
_REQUEST = attrgetter("request")


class Stay(NamedTuple):
    """One pod's time on one node, boot included. `job` is its place among the jobs, or None for a placeholder."""

    runner: str
    job: int | None
    node: int
    pool: NodeType
    request: Resources
    start: float
    end: float


class Tally:
    """One runner's jobs, and what they have waited and used."""

    def __init__(self, runner: RunnerType, agent: PodType | None, idle: int) -> None:
        self.runner, self.agent = runner, agent
        # The scale set's minRunners at this moment.
        self.idle = idle
        self.cap = math.inf if runner.max_runners is None else runner.max_runners
        self.burst = runner.max_burst or math.inf
        self.queue: deque[int] = deque()
        self.warm: deque[_Claim] = deque()
        self.admitted = self.without_room = 0
        self.waits = array("d")
        self.job_seconds = 0.0
        self.busy_seconds: dict[tuple[NodeType, PodType], float] = defaultdict(float)
        self.node_seconds: dict[NodeType, float] = defaultdict(float)


class _Claim:
    """The pods of one job, or the placeholders or idle runner that a job will take over."""

    __slots__ = ("awaits_job", "job", "pods", "tally", "unbound")

    def __init__(self, tally: Tally, job: int | None, pods: int) -> None:
        self.tally, self.job, self.unbound = tally, job, pods
        self.pods: list[_Pod] = []
        # An idle agent is ready, and the job's own pod is not made until there is a job.
        self.awaits_job = False


class _Pod:
    __slots__ = ("claim", "kind", "node", "since")

    def __init__(self, claim: _Claim, kind: PodType, node: "_Node", since: float) -> None:
        self.claim, self.kind, self.node, self.since = claim, kind, node, since


class _Node(Machine):
    __slots__ = ("expected", "expires", "held_seconds", "holders", "launched", "launcher", "pods")

    def __init__(self, number: int, pool: NodeType, launcher: Tally, launched: float, *, booting: bool) -> None:
        super().__init__(number, pool, booting=booting)
        self.launcher, self.launched, self.expires, self.pods = launcher, launched, math.inf, 0
        # An ordered set.
        self.expected: dict[_Pod, None] = {}
        # For each pod that has left: its runner, and its seconds here times its share of the node. A table by runner
        # on every node would outgrow the processor's cache.
        self.holders: list[Tally] = []
        self.held_seconds = array("d")


class _Alike:
    """The pods with one request that wait for a booting node, in turn. `since` is when the first began to wait.

    While there are any, this is in `line`, which has all that wait for the same pools, least CPU first.
    """

    __slots__ = ("cpu_m", "line", "memory_mib", "pods", "request", "since")

    def __init__(self, request: Resources, line: list["_Alike"]) -> None:
        self.request, self.cpu_m, self.memory_mib, self.line = request, request.cpu_m, request.memory_mib, line
        self.pods: OrderedDict[_Pod, None] = OrderedDict()
        self.since = 0.0

    def add(self, pod: _Pod) -> None:
        if not self.pods:
            self.since = pod.since
            insort(self.line, self, key=_REQUEST)
        self.pods[pod] = None

    def remove(self, pod: _Pod) -> None:
        del self.pods[pod]
        if self.pods:
            self.since = next(iter(self.pods)).since
        else:
            self.line.remove(self)


class Simulation:
    """A simulation of one replay. It runs once, and leaves its results in `tallies` and in four arrays of times."""

    def __init__(
        self, model: CapacityModel, jobs: Jobs, assumptions: Assumptions, on_stay: Callable[[Stay], object] | None
    ) -> None:
        self._model, self._jobs, self._assumed, self._on_stay = model, jobs, assumptions, on_stay
        self.tallies = {
            runner: Tally(runner, model.agent_of(runner), runner.idle.at(jobs.began))
            for runner in model.runners
            if not runner.obstacle
        }
        agents = dict.fromkeys(tally.agent for tally in self.tallies.values() if tally.agent)
        kinds = [*(runner.job for runner in self.tallies), *agents]
        self._packer = Packer[_Node](kinds, spread=assumptions.packing == "spread")
        # Pods that the same pools can take wait in one line. Few such sets of pools occur, however many runners do.
        lines: dict[tuple[NodeType, ...], list[_Alike]] = defaultdict(list)
        keys = {kind: (kind.request, tuple(kind.pools)) for kind in kinds}
        groups = {(request, pools): _Alike(request, lines[pools]) for request, pools in keys.values()}
        self._alike = {kind: groups[key] for kind, key in keys.items()}
        self._lines_for: dict[NodeType, list[list[_Alike]]] = defaultdict(list)
        for pools, line in lines.items():
            for pool in pools:
                self._lines_for[pool].append(line)
        # A heap of plain numbers stays quick as it grows, so the events of each moment are kept beside it.
        self._moments: list[float] = []
        self._events: dict[float, list[tuple[Callable[[Any], None], object]]] = {}
        self._random = random.Random(assumptions.seed)
        self._nodes: dict[_Node, None] = {}
        self._unblocked: list[Tally] = []
        self._now = self._last_change = 0.0
        self._has_begun = False
        self.arrivals, self.starts, self.launches, self.removals = (array("d") for _ in range(4))

    def run(self, runners: Sequence[RunnerType | None], progress: Progress | None) -> None:
        """Run every job. `runners` has the runner of each of the jobs' labels, or None for jobs to pass over."""
        tallies = [runner and self.tallies[runner] for runner in runners]
        # The warm pools are up before the first job.
        for each in self.tallies.values():
            self._dispatch(each)
            self._schedule_warm_hours(each)
        self._has_begun = True
        for job, (label, arrival) in enumerate(zip(self._jobs.label_indexes, self._jobs.arrivals, strict=True)):
            if progress and job % _REPORT_EVERY == 0:
                progress(job / len(self._jobs))
            if tally := tallies[label]:
                self._advance(arrival)
                self._now = arrival
                self.arrivals.append(arrival)
                tally.queue.append(job)
                self._dispatch(tally)
        self._advance(math.inf)
        self._close()

    def _schedule(self, moment: float, action: Callable[[Any], None], subject: object) -> None:
        if moment in self._events:
            self._events[moment].append((action, subject))
        else:
            self._events[moment] = [(action, subject)]
            heappush(self._moments, moment)

    def _schedule_warm_hours(self, tally: Tally) -> None:
        """Add an event for each minute of the period in which the number of idle runners changes."""
        if not tally.runner.idle.hours:
            return
        previous = tally.idle
        for second in range(60 - self._jobs.began.second, math.ceil(self._jobs.span), 60):
            idle = tally.runner.idle.at(self._jobs.began + timedelta(seconds=second))
            if idle != previous:
                self._schedule(second, self._set_idle, (tally, idle))
                previous = idle

    def _set_idle(self, change: tuple[Tally, int]) -> None:
        tally, idle = change
        tally.idle = idle
        while len(tally.warm) > max(tally.runner.warm, tally.idle):
            self._dismiss(tally.warm.pop())
        self._dispatch(tally)

    def _dismiss(self, claim: _Claim) -> None:
        """Remove an idle runner that no job has taken."""
        # None of its pods may be offered the room that another of them leaves.
        for pod in claim.pods:
            if pod in pod.node.expected:
                self._stop_waiting(pod)
        for pod in claim.pods:
            self._leave(pod)
            if not pod.node.booting:
                self._vacate(pod.node)

    def _advance(self, until: float) -> None:
        """Carry out the events that are due by `until`, in order."""
        moments, unblocked = self._moments, self._unblocked
        while moments and moments[0] <= until:
            self._now = heappop(moments)
            for action, subject in self._events.pop(self._now):
                action(subject)
                while unblocked:
                    self._dispatch(unblocked.pop())

    def _dispatch(self, tally: Tally) -> None:
        """Admit the queued jobs that the caps allow, then refill the warm pool."""
        queue, warm = tally.queue, tally.warm
        while queue and tally.admitted < tally.cap and (warm or tally.without_room < tally.burst):
            tally.admitted += 1
            tally.without_room += 1
            if warm:
                claim = warm.popleft()
                claim.job = queue.popleft()
                if not claim.unbound:
                    self._start(claim, claim.job)
                elif claim.awaits_job:
                    self._place(claim, tally.runner.job)
            else:
                self._claim(tally, queue.popleft())
        wanted = max(tally.runner.warm, tally.idle)
        most_warm = min(wanted, tally.cap - tally.admitted, tally.burst - tally.without_room)
        while len(warm) < most_warm:
            warm.append(self._claim(tally, None))

    def _claim(self, tally: Tally, job: int | None) -> _Claim:
        agent = tally.agent
        claim = _Claim(tally, job, 2 if agent else 1)
        if agent:
            self._place(claim, agent)
        if not agent or self._model.reserves_ahead:
            self._place(claim, tally.runner.job)
        return claim

    def _place(self, claim: _Claim, kind: PodType) -> None:
        """Put one of a claim's pods on the best node, launching one if none has room."""
        node = self._packer.best(kind) or self._launch(kind, claim.tally)
        pod = _Pod(claim, kind, node, self._now)
        claim.pods.append(pod)
        self._packer.add(node, kind)
        node.pods += 1
        if node.booting:
            node.expected[pod] = None
            self._alike[kind].add(pod)
        else:
            self._bind(pod)

    def _stop_waiting(self, pod: _Pod) -> None:
        del pod.node.expected[pod]
        self._alike[pod.kind].remove(pod)

    def _end_wait(self, pod: _Pod) -> None:
        self._bind(pod)
        # Only a limit on bursts holds jobs back until others have room.
        if pod.claim.tally.runner.max_burst:
            self._unblocked.append(pod.claim.tally)

    def _bind(self, pod: _Pod) -> None:
        """Note that a pod is on a ready node. The job starts when all of its pods are."""
        claim = pod.claim
        claim.unbound -= 1
        if claim.unbound:
            if self._model.reserves_ahead:
                return
            if claim.job is None and not claim.tally.runner.warm:
                claim.awaits_job = True
            else:
                self._place(claim, claim.tally.runner.job)
        elif claim.job is not None:
            self._start(claim, claim.job)

    def _start(self, claim: _Claim, job: int) -> None:
        tally, start = claim.tally, self._now + self._assumed.start_seconds
        tally.without_room -= 1
        tally.waits.append(start - self._jobs.arrivals[job])
        self.starts.append(start)
        self._schedule(start + self._jobs.durations[job], self._finish, claim)

    def _finish(self, claim: _Claim) -> None:
        assert claim.job is not None
        tally, duration = claim.tally, self._jobs.durations[claim.job]
        for pod in claim.pods:
            tally.busy_seconds[pod.node.pool, pod.kind] += duration
            self._leave(pod)
            self._vacate(pod.node)
        # Pods and their claim refer to each other; a million such rings would wait for the collector.
        claim.pods.clear()
        tally.job_seconds += duration
        tally.admitted -= 1
        self._last_change = self._now
        self._dispatch(tally)

    def _leave(self, pod: _Pod) -> None:
        node, claim = pod.node, pod.claim
        self._packer.remove(node, pod.kind)
        node.pods -= 1
        node.holders.append(claim.tally)
        node.held_seconds.append((self._now - pod.since) * node.pool.share(pod.kind.request))
        if self._on_stay:
            name = claim.tally.runner.name
            self._on_stay(Stay(name, claim.job, node.number, node.pool, pod.kind.request, pod.since, self._now))

    def _longest_pending(self, node: _Node) -> _Pod | None:
        longest, since = None, math.inf
        cpu_m, memory_mib = node.free.cpu_m, node.free.memory_mib
        for line in self._lines_for[node.pool]:
            # This grows with the number of runners, so the cheap tests come first.
            for alike in line:
                if alike.cpu_m > cpu_m:
                    break
                if alike.since < since and alike.memory_mib <= memory_mib and node.holds(alike.request):
                    longest, since = alike, alike.since
        return next(iter(longest.pods)) if longest else None

    def _vacate(self, node: _Node) -> None:
        """Pass on the room that a pod has left. A single-use node has none to give, and only waits for its end."""
        if node.pool.is_single_use:
            self._packer.close(node)
        self._offer_room(node)

    def _offer_room(self, node: _Node) -> None:
        """Give a ready node's room to the pods that have waited longest for a booting one, as the scheduler does."""
        while pod := self._longest_pending(node):
            self._stop_waiting(pod)
            self._leave(pod)
            pod.node, pod.since = node, self._now
            self._packer.add(node, pod.kind)
            node.pods += 1
            self._end_wait(pod)
        if not node.pods:
            delay = self._assumed.consolidate_seconds
            node.expires = self._now + (node.pool.consolidate_after if delay is None else delay)
            if node.expires < math.inf:
                self._schedule(node.expires, self._expire, node)

    def _launch(self, kind: PodType, tally: Tally) -> _Node:
        available = (pool for pool in kind.pools if self._random.random() >= self._assumed.shortage)
        pool = next(available, kind.pools[-1])
        boot = self._assumed.metal_boot_seconds if pool.boots_slowly else self._assumed.boot_seconds
        node = _Node(len(self.launches), pool, tally, self._now, booting=self._has_begun and boot > 0)
        self.launches.append(self._now)
        self._nodes[node] = None
        self._packer.open(node)
        if node.booting:
            self._schedule(self._now + boot, self._boot, node)
        return node

    def _boot(self, node: _Node) -> None:
        self._packer.booted(node)
        self._last_change = self._now
        for pod in list(node.expected):
            self._stop_waiting(pod)
            self._end_wait(pod)
        self._offer_room(node)

    def _expire(self, node: _Node) -> None:
        if not node.pods and node.expires == self._now:
            self._remove(node)

    def _remove(self, node: _Node) -> None:
        """Remove a node, and charge its whole life to the runners in proportion to what they held of it."""
        self._packer.close(node)
        del self._nodes[node]
        node.expires = math.inf
        self.removals.append(self._now)
        life, total = self._now - node.launched, sum(node.held_seconds)
        if not total:
            # Nobody used the node, so the runner that caused its launch pays.
            node.launcher.node_seconds[node.pool] += life
            return
        for tally, amount in zip(node.holders, node.held_seconds, strict=True):
            tally.node_seconds[node.pool] += life * amount / total

    def _close(self) -> None:
        """End the replay. Nodes that would stay for ever are paid for until the period, or else the last job, ends."""
        self._now = max(self._jobs.span, self._last_change)
        for tally in self.tallies.values():
            for claim in tally.warm:
                for pod in claim.pods:
                    self._leave(pod)
        for node in list(self._nodes):
            self._remove(node)
