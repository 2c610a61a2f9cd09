"""Keeps the state in step with the API server, from where the last process stopped.

The server replays the changes that it still has, also those of objects that have since been deleted. So the ledger
needs no finalizer, and nothing ever waits for it.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import partial

import aiohttp

from . import nodes, pods, runners
from .api import Api, ApiError, Expired
from .objects import Object, changed_at
from .pace import Pace
from .state import Gap, Position, State


@dataclass(frozen=True)
class Kind:
    """A collection, and what to do with its objects.

    `observe` gets each version of one and, if it was deleted, the earliest time at which that can have been.
    `keep_only` gets the uids of a new list, and when the others were last known to exist.
    """

    path: str
    observe: Callable[[State, Object, int | None], None]
    keep_only: Callable[[State, Container[str], int], None]
    query: Mapping[str, str] = field(default_factory=dict)
    is_essential: bool = True


def kinds(namespace: str) -> list[Kind]:
    """All that the ledger follows, for runners in that namespace."""
    arc = f"/apis/actions.github.com/v1alpha1/namespaces/{namespace}"
    return [
        Kind(f"{arc}/ephemeralrunners", runners.observe, runners.keep_only),
        Kind(f"/api/v1/namespaces/{namespace}/pods", pods.observe, pods.keep_only),
        Kind("/api/v1/nodes", nodes.observe_node, partial(nodes.keep_only, "Node")),
        Kind("/apis/karpenter.sh/v1/nodeclaims", nodes.observe_claim, partial(nodes.keep_only, "NodeClaim")),
        # An event stays for an hour, so a new list misses none.
        Kind(
            "/api/v1/namespaces/default/events",
            nodes.observe_interruption,
            nodes.keep_only_interruptions,
            {"fieldSelector": "reason=SpotInterrupted"},
            is_essential=False,
        ),
    ]


def reached(followers: "list[Follower]") -> float:
    """The time up to which all that has happened is known."""
    return min(each.reached for each in followers if each.kind.is_essential)


class Follower:
    """Follows one kind."""

    def __init__(self, kind: Kind, api: Api, state: State, pace: Pace) -> None:
        self.kind, self._api, self._state, self._pace = kind, api, state, pace
        self._watching_since: float | None = None
        self._last_change = 0.0
        self._has_been_current = False
        self._must_list = kind.path not in state.positions

    @property
    def is_current(self) -> bool:
        """Whether its watch has stood for a cycle, and so was not refused."""
        return self._watching_since is not None and time.monotonic() - self._watching_since >= self._pace.cycle

    @property
    def reached(self) -> float:
        """The time up to which it has read all changes. While they keep coming, it may be far behind."""
        if self.is_current and time.monotonic() - self._last_change >= self._pace.cycle:
            return time.time()
        position = self._state.positions.get(self.kind.path)
        return position.heard_at if position else 0

    async def run(self) -> None:
        while True:
            try:
                if self._must_list:
                    await self._list()
                await self._watch()
            except (ApiError, aiohttp.ClientError, OSError, ValueError) as error:
                logging.warning("cannot follow %s: %s", self.kind.path, str(error) or type(error).__name__)
                self._must_list |= isinstance(error, Expired)
                self._watching_since = None
                await asyncio.sleep(self._pace.cycle / 5)

    async def _list(self) -> None:
        now, uids, version = int(time.time()), set(), ""
        async for page in self._api.pages(self.kind.path, self.kind.query):
            version = page["metadata"]["resourceVersion"]
            for item in page.pop("items") or ():
                uids.add(item["metadata"]["uid"])
                self._observe(item, None)
        before = self._state.positions.get(self.kind.path)
        self.kind.keep_only(self._state, uids, before.heard_at if before else now)
        if before and self.kind.is_essential:
            gap = self._state.gap or Gap(now, now, "api-server-away" if self._has_been_current else "ledger-down")
            self._state.gap = Gap(min(gap.started_at, before.heard_at), max(gap.ended_at, now), gap.reason)
        self._state.positions[self.kind.path], self._must_list = Position(version, now), False

    async def _watch(self) -> None:
        position = self._state.positions[self.kind.path]
        async for change in self._api.changes(self.kind.path, self.kind.query, position.version):
            if change is None:
                self._watching_since = self._watching_since or time.monotonic()
                continue
            item = change["object"]
            if change["type"] != "BOOKMARK":
                # Kept, since the changes that follow this one cannot have happened earlier either.
                earliest = int(self.reached)
                self._observe(item, earliest if change["type"] == "DELETED" else None)
                position.heard_at = max(earliest, min(changed_at(item), int(time.time())))
                self._last_change = time.monotonic()
            position.version = item["metadata"]["resourceVersion"]
        position.heard_at = int(self.reached)
        self._has_been_current |= self.is_current

    def _observe(self, item: Object, gone_at: int | None) -> None:
        try:
            self.kind.observe(self._state, item, gone_at)
        except Exception:
            # One strange object must not hold up all that come after it.
            logging.exception("cannot read %s/%s", self.kind.path, item["metadata"]["name"])
