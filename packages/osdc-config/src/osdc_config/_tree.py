"""Maps and lists that remember where each entry was written."""

from collections.abc import Iterable
from typing import Any

from ._findings import Position


class Tree(dict[str, Any]):
    """A map; `origins` has the position of each key."""

    __slots__ = ("origins", "start")

    def __init__(self, start: Position | None = None) -> None:
        self.start = start
        self.origins: dict[Any, Position] = {}

    def put(self, key: str, value: Any, origin: Position | None) -> None:
        self[key] = value
        if origin:
            self.origins[key] = origin

    def take(self, other: "Tree", keys: Iterable[str]) -> None:
        """Copy entries of `other`, with their positions."""
        for key in keys:
            self.put(key, other[key], other.origins.get(key))


class Items(list[Any]):
    """A list; `origins` has the position of each index."""

    __slots__ = ("origins",)

    def __init__(self) -> None:
        self.origins: dict[Any, Position] = {}


def locate(tree: Tree, path: Iterable[str | int]) -> Position | None:
    """The position of the deepest part of `path` that was written."""
    position = tree.start
    node: Any = tree
    for step in path:
        if not isinstance(node, Tree | Items) or step not in node.origins:
            break
        position = node.origins[step]
        node = node[step]  # type: ignore[index]
    return position
