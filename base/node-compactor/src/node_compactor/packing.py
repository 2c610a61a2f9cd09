"""First-fit packing. Pods of one size are handled together, so the cost grows with sizes times nodes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from .model import Size


def _fill(rooms: list[Size], size: Size, count: int) -> int:
    """Place pods in the first rooms that hold them, and return how many are left."""
    for index, room in enumerate(rooms):
        if not count:
            break
        if placed := room.count_of(size, count):
            rooms[index], count = room.less(size, placed), count - placed
    return count


def nodes_needed(pods: Mapping[Size, int], capacities: Sequence[Size]) -> int:
    """How many of the empty nodes, taken in order, the pods use; all of them if that is not enough."""
    rooms: list[Size] = []
    unopened = list(capacities)
    for size in sorted(pods, reverse=True):
        left, skipped = _fill(rooms, size, pods[size]), []
        for capacity in unopened:
            if left and (placed := capacity.count_of(size, left)):
                rooms.append(capacity.less(size, placed))
                left -= placed
            else:
                skipped.append(capacity)
        if left:
            return len(capacities)
        unopened = skipped
    return len(rooms)


class Receivers:
    """The nodes that stay open, and whether another's pods would fit in their free room."""

    def __init__(self, free: Mapping[str, Size]) -> None:
        self._free = dict(free)
        # For each size that was asked about, the receivers that have room for one.
        self._holders: dict[Size, dict[str, None]] = {}

    def add(self, name: str, free: Size) -> None:
        self._free[name] = free
        for size, holders in self._holders.items():
            if free.holds(size):
                holders[name] = None

    def discard(self, name: str) -> None:
        if self._free.pop(name, None) is not None:
            for holders in self._holders.values():
                holders.pop(name, None)

    def fit(self, pods: Iterable[Size]) -> bool:
        """Nothing is moved, so nothing is used up: each node's pods are tried on their own."""
        rooms: dict[str, Size] = {}
        for size, count in sorted(Counter(pods).items(), reverse=True):
            if size not in self._holders:
                self._holders[size] = {name: None for name, free in self._free.items() if free.holds(size)}
            for name in self._holders[size]:
                room = rooms.get(name) or self._free[name]
                placed = room.count_of(size, count)
                rooms[name], count = room.less(size, placed), count - placed
                if not count:
                    break
            if count:
                return False
        return True
