"""The ledger's round: settle what has ended, save the state, and write the records."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from aiohttp import web
from prometheus_client import generate_latest

from . import metrics, settling
from .api import Api
from .following import Follower, kinds, reached
from .pace import Pace
from .peaks import Sampler
from .rolling import keep_rolling
from .state import State
from .store import S3_FAILURES, Emptied, Store, Superseded, packed


class Ledger:
    def __init__(self, store: Store, state: State, pace: Pace, followers: list[Follower]) -> None:
        self._store, self._state, self._pace, self._followers = store, state, pace, followers
        self._next_snapshot = self._silent_until = 0.0

    async def run(self, stop: asyncio.Event) -> None:
        """Go round until `stop` is set, and once more then."""
        while not stop.is_set():
            await _pause(stop, self._pace.cycle)
            try:
                await self._round()
            except S3_FAILURES as error:
                logging.error("cannot write to the bucket, so records are kept until it works: %s", error)
            except Emptied:
                # A module or a cluster can be removed only with an empty bucket.
                logging.warning("the bucket is being emptied, so nothing is written for %d s", self._pace.teardown)
                self._silent_until = time.monotonic() + self._pace.teardown
                self._store.forget()
            except Superseded:
                # In a rollout this pod is about to be deleted. A restart at once would take the state back.
                logging.warning("another process has taken over")
                await _pause(stop, self._pace.patience)
                return

    async def _round(self) -> None:
        state, now, known_until = self._state, time.time(), reached(self._followers)
        is_current = all(each.is_current for each in self._followers if each.kind.is_essential)
        if is_current:
            settling.settle(state, self._pace, now, known_until)
        if time.monotonic() < self._silent_until:
            return
        await asyncio.to_thread(self._store.save, state.dump())
        for key in list(state.outbox):
            await asyncio.to_thread(self._store.add, key, state.outbox[key])
            del state.outbox[key]
        if not is_current:
            return
        if time.monotonic() >= self._next_snapshot:
            await asyncio.to_thread(self._store.show_open, "nodes", packed(settling.open_nodes(state, now)))
            await asyncio.to_thread(self._store.show_open, "jobs", packed(settling.open_jobs(state, self._pace, now)))
            self._next_snapshot = time.monotonic() + self._pace.snapshot - self._pace.cycle
        metrics.LAST_WRITE.set(known_until)


async def serve(environ: Mapping[str, str], stop: asyncio.Event) -> None:
    pace, store = Pace(float(environ["CYCLE_SECONDS"])), Store(environ["BUCKET"], environ["BUCKET_REGION"])
    state = await _take_over(store, pace, stop)
    if state is None:
        return
    logging.info("keeping the ledger, with %d runners and %d nodes from before", len(state.runners), len(state.nodes))
    metrics.LAST_WRITE.set(min((each.heard_at for each in state.positions.values()), default=time.time()))
    # The pod is ready from here on, so a rollout ends the old one only now.
    app = web.Application()
    app.add_routes([web.get("/metrics", _metrics)])
    server = web.AppRunner(app, access_log=None)
    await server.setup()
    await web.TCPSite(server, environ.get("LISTEN_ADDRESS"), int(environ["PORT"])).start()

    api = Api(environ)
    followers = [Follower(kind, api, state, pace) for kind in kinds(environ["RUNNER_NAMESPACE"])]
    # If one of them fails, so does the process, and the next goes on from the saved state.
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(each.run()) for each in followers]
        tasks.append(group.create_task(Sampler(api, state, pace, environ, partial(reached, followers)).run()))
        tasks.append(group.create_task(keep_rolling(store, pace)))
        await Ledger(store, state, pace, followers).run(stop)
        for task in tasks:
            task.cancel()
    await api.close()
    await server.cleanup()


async def _take_over(store: Store, pace: Pace, stop: asyncio.Event) -> State | None:
    while not stop.is_set():
        try:
            return await asyncio.to_thread(store.take_over)
        except (*S3_FAILURES, Superseded, Emptied) as error:
            logging.error("cannot take the state over yet: %r", error)
            await _pause(stop, pace.cycle / 5)
    return None


async def _pause(stop: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(stop.wait(), seconds)


async def _metrics(_: web.Request) -> web.Response:
    return web.Response(body=generate_latest(), content_type="text/plain")
