"""The order of a rollout, and the rule behind it: some cluster always takes the jobs of each `runs-on` label."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from osdc_config import Cluster, Workspace
from osdc_generators import Manifest, names
from osdc_generators._internal.labels import Sources, labels_from

from ..._adapters.kube import is_terminating, name_of
from ..._builtin.arc import SCALE_SET, is_outdated, is_registered
from ..._core.errors import Cancelled, DeployError
from ..._core.plan import Refused
from ..._core.wording import listed
from ..._target.identity import verify_caller
from ..._target.lease import is_live, read_lease
from ..._target.reader import ClusterReader
from ..._target.roles import ApiServer
from ..._target.target import Target


class Label(NamedTuple):
    """A queue of jobs at GitHub. The same name in another organisation is another queue."""

    name: str
    github_url: str


@dataclass(frozen=True)
class Standing:
    """The labels that a cluster has scale sets for, and those of them whose jobs it `takes` now."""

    serves: frozenset[Label]
    takes: frozenset[Label]


def _labels(label_names: Collection[str], github_url: str | None) -> set[Label]:
    # GitHub ignores case.
    return {Label(name.lower(), names.github_address(github_url)) for name in label_names}


def configured_labels(workspace: Workspace) -> dict[str, frozenset[Label]]:
    """List the labels whose jobs the files want each cluster to take. A runner that is capped at 0 takes none."""
    sources, by_cluster = Sources(workspace), {}
    for cluster_id in workspace.cluster_ids:
        labels: set[Label] = set()
        for offer in labels_from(sources, cluster_id).runners:
            if offer.max_runners != 0:
                labels |= _labels(offer.all_labels, offer.github_url)
        by_cluster[cluster_id] = frozenset(labels)
    return by_cluster


def _takes_jobs(scale_set: Manifest) -> bool:
    is_closed = scale_set["spec"].get("maxRunners") == 0 or is_terminating(scale_set)
    return is_registered(scale_set) and not is_outdated(scale_set) and not is_closed


def read_standing(server: ApiServer, configured: frozenset[Label]) -> Standing:
    """Read what a cluster serves now. A closed scale set counts only if the files want it open."""
    present: set[Label] = set()
    taken: set[Label] = set()
    for scale_set in ClusterReader(server).find(*SCALE_SET, names.RUNNER_NAMESPACE):
        spec = scale_set["spec"]
        own_name = spec.get("runnerScaleSetName") or name_of(scale_set)
        labels = _labels([own_name, *spec.get("runnerScaleSetLabels", ())], spec.get("githubConfigUrl"))
        present |= labels
        if _takes_jobs(scale_set):
            taken |= labels
    return Standing(frozenset(taken | (present & configured)), frozenset(taken))


def endangered_labels(cluster_id: str, changing: Collection[str], standings: Mapping[str, Standing]) -> set[Label]:
    """Find the labels that no cluster would take if this one changed beside those that are `changing`.

    A label that no other cluster serves is not among them, since no order could spare it.
    """
    served_elsewhere: set[Label] = set()
    taken_elsewhere: set[Label] = set()
    for other, standing in standings.items():
        if other != cluster_id:
            served_elsewhere |= standing.serves
            if other not in changing:
                taken_elsewhere |= standing.takes
    return (served_elsewhere & standings[cluster_id].takes) - taken_elsewhere


def select_clusters(workspace: Workspace, name: str) -> list[Cluster]:
    """Return the cluster of this id; for `all`, those of production; for `all-<chain>`, one of its chains."""
    if name in workspace.cluster_ids:
        return [workspace.cluster(name)]
    production = [cluster for cluster in map(workspace.cluster, workspace.cluster_ids) if cluster.is_production]
    chosen = [cluster for cluster in production if name in ("all", f"all-{cluster.ci.chain}")]
    if not chosen:
        chains = sorted({word for cluster in production for word in ("all", f"all-{cluster.ci.chain}")})
        raise DeployError(f"'{name}' selects no cluster. Choose from: {', '.join(chains + workspace.cluster_ids)}")
    return chosen


def chains_of(clusters: Iterable[Cluster]) -> dict[str, list[Cluster]]:
    """Group clusters by `ci.chain`, each group in its `ci.chain_order`."""
    chains: dict[str, list[Cluster]] = {}
    for cluster in sorted(clusters, key=lambda cluster: cluster.ci.chain_order):
        chains.setdefault(cluster.ci.chain, []).append(cluster)
    return chains


def plan_waves(clusters: Sequence[Cluster], labels: Mapping[str, frozenset[Label]]) -> list[list[str]]:
    """Arrange the clusters in waves, whose members change side by side. `labels` covers the whole workspace."""
    standings = {cluster_id: Standing(served, served) for cluster_id, served in labels.items()}
    staging = [cluster for cluster in clusters if not cluster.is_production]
    production = [cluster for cluster in clusters if cluster.is_production]
    waves = []
    for stage in (staging, production):
        chains = chains_of(stage).values()
        while any(chains):
            wave: list[str] = []
            for chain in chains:
                if chain and not endangered_labels(chain[0].id, wave, standings):
                    wave.append(chain.pop(0).id)
            waves.append(wave)
    return waves


ALLOW_OUTAGE = "--allow-outage"

OpenTarget = Callable[[str], AbstractContextManager[Target]]


class Halted(Cancelled):
    """Another cluster of the rollout failed before this one began to change."""


class Coverage:
    """Lets a cluster change only while each of its labels is taken by another. The threads of a wave share it."""

    def __init__(self, labels: Mapping[str, frozenset[Label]], open_target: OpenTarget, *, allow_outage: bool) -> None:
        self._labels = labels
        self._open_target = open_target
        self._allow_outage = allow_outage
        self._condition = threading.Condition()
        self._in_turn: set[str] = set()
        # As each stood before its change, during which its scale sets may be absent.
        self._changing: dict[str, Standing] = {}
        self._is_halted = False

    @contextmanager
    def turn_of(self, cluster_id: str) -> Iterator[None]:
        """Mark the block in which this rollout works on a cluster. A failure in it lets no other cluster begin."""
        with self._condition:
            self._in_turn.add(cluster_id)
        try:
            yield
        except BaseException:
            self._is_halted = True
            raise
        finally:
            with self._condition:
                self._in_turn.remove(cluster_id)
                self._changing.pop(cluster_id, None)
                self._condition.notify_all()

    def admit(self, target: Target) -> None:
        """Wait until the cluster may change, and count it as changing until its turn ends.

        Raises Refused if waiting cannot help. The caller holds the lease, which is what other runs go by.
        """
        cluster_id = target.cluster.id
        with self._condition:
            while not self._is_halted:
                own = read_standing(target, self._labels[cluster_id])
                peers, remarks = self._read_peers(cluster_id, own)
                endangered = endangered_labels(cluster_id, self._changing, peers | {cluster_id: own})
                if endangered and self._changing:
                    target.emit("progress", f"waiting for {listed(self._changing)}, so that every label stays served")
                    self._condition.wait()
                    continue
                if endangered:
                    self._refuse_or_warn(target, _describe_outage(endangered, peers, remarks))
                self._changing[cluster_id] = own
                return
        raise Halted("another cluster failed first")

    def _refuse_or_warn(self, target: Target, outage: str) -> None:
        if not self._allow_outage:
            raise Refused(f"{outage}. Repair or resume that first, or pass {ALLOW_OUTAGE}")
        target.emit("warning", outage)

    def _read_peers(self, cluster_id: str, own: Standing) -> tuple[dict[str, Standing], dict[str, str]]:
        """Read the clusters that share a label with this one, and say of those that cannot be counted on why not."""
        standings, remarks = dict(self._changing), {}
        for peer, configured in self._labels.items():
            if peer == cluster_id or peer in standings or configured.isdisjoint(own.takes | self._labels[cluster_id]):
                continue
            try:
                standings[peer] = self._read_peer(peer)
            except DeployError as error:
                standings[peer] = Standing(configured, frozenset())
                remarks[peer] = str(error)
        return standings, remarks

    def _read_peer(self, peer: str) -> Standing:
        """Read what a peer serves. Raises DeployError if it cannot be read, or another run is changing it."""
        with self._open_target(peer) as target:
            if not target.exists():
                # With another account's credentials it would seem so too.
                verify_caller(target)
                return Standing(frozenset(), frozenset())
            lease = read_lease(target)
            if lease and is_live(target, lease) and peer not in self._in_turn:
                raise DeployError(f"it is held by {lease}")
            return read_standing(target, self._labels[peer])


def _describe_outage(endangered: set[Label], peers: Mapping[str, Standing], remarks: Mapping[str, str]) -> str:
    reasons = [
        f"{peer}: {remarks.get(peer, 'it is drained, or GitHub has not registered its scale sets')}"
        for peer, standing in peers.items()
        if standing.serves & endangered
    ]
    label_names = listed({label.name for label in endangered})
    return f"no other cluster is known to take the jobs of {label_names} meanwhile ({'; '.join(reasons)})"
