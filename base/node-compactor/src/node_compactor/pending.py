"""What pending pods mean for the nodes: load that is about to land, demand, and bursts."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from .matching import matching_nodes
from .model import Constraints, Node, Size, Snapshot
from .settings import Settings

_PHANTOM_AGES = 30, 120
_PHANTOM_SHARE = 0.3

_Kind = tuple[Size, Constraints]


class Load:
    """Each node's utilisation and free room. Phantom pods count in both, but are never packed or moved."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.utilisation = {node.name: node.workload.share_of(node.allocatable) for node in nodes}
        self.free = {node.name: node.empty_capacity.less(node.workload) for node in nodes}
        self.phantom_pods: Counter[str] = Counter()
        self._phantoms: dict[str, Size] = defaultdict(Size)

    def add_phantom(self, node: Node, size: Size) -> bool:
        phantoms = Size.total((self._phantoms[node.name], size))
        if not self.free[node.name].holds(size) or phantoms.share_of(node.allocatable) > _PHANTOM_SHARE:
            return False
        self._phantoms[node.name] = phantoms
        self.free[node.name] = self.free[node.name].less(size)
        self.utilisation[node.name] = Size.total((node.workload, phantoms)).share_of(node.allocatable)
        self.phantom_pods[node.pool] += 1
        return True


class Pending:
    def __init__(self, snapshot: Snapshot, settings: Settings, now: float) -> None:
        self._pods = [pod for pod in snapshot.pending if now - pod.created >= settings.pending_pod_min_age_seconds]
        self._nodes = matching_nodes((pod.constraints for pod in self._pods), snapshot.nodes)
        self._settings, self._now = settings, now

    def _kinds(self, youngest: float = 0, oldest: float = float("inf")) -> dict[_Kind, int]:
        """The number of pods of each size and constraints, largest first."""
        aged = (pod for pod in self._pods if youngest <= self._now - pod.created <= oldest)
        return dict(sorted(Counter((pod.request, pod.constraints) for pod in aged).items(), reverse=True))

    def place_phantoms(self, load: Load) -> None:
        heaps = {
            each: sorted((load.utilisation[node.name], node.name, node) for node in nodes if not node.is_tainted)
            for each, nodes in self._nodes.items()
        }
        for (size, constraints), count in self._kinds(*_PHANTOM_AGES).items():
            least_used, too_full = heaps[constraints], []
            while count and least_used:
                used, name, node = entry = heapq.heappop(least_used)
                # Pods with other constraints may have landed there since.
                if used == load.utilisation[name]:
                    if not load.add_phantom(node, size):
                        too_full.append(entry)
                        continue
                    count -= 1
                heapq.heappush(least_used, (load.utilisation[name], name, node))
            for entry in too_full:
                heapq.heappush(least_used, entry)

    def demand(self) -> Mapping[str, Counter[Size]]:
        """By fleet, the pods that it could run. An impossible or ancient pod must not freeze a fleet."""
        offers = {each: {(node.fleet, node.empty_capacity) for node in nodes} for each, nodes in self._nodes.items()}
        demand: dict[str, Counter[Size]] = defaultdict(Counter)
        for (size, constraints), count in self._kinds(oldest=self._settings.pending_pod_max_age_seconds).items():
            for fleet in {fleet for fleet, capacity in offers[constraints] if capacity.holds(size)}:
                demand[fleet][size] += count
        return demand

    def place(self, offered: Collection[str], load: Load, preferred: Collection[str] = ()) -> tuple[set[str], int]:
        """Those of the offered nodes that the pods would need, and the number of pods that they take.

        Preferred nodes come first, then those that already take a pod, then the fullest.
        """
        rooms: dict[str, Size] = {}
        usable = {
            each: sorted((-load.utilisation[node.name], node.name) for node in nodes if node.name in offered)
            for each, nodes in self._nodes.items()
        }
        total = 0
        for (size, constraints), count in self._kinds().items():
            for _, name in sorted(
                usable[constraints], key=lambda rank: (rank[1] not in preferred, rank[1] not in rooms)
            ):
                room = rooms.get(name) or load.free[name]
                if placed := room.count_of(size, count):
                    rooms[name], count, total = room.less(size, placed), count - placed, total + placed
                if not count:
                    break
        return set(rooms), total
