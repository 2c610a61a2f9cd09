"""The controller: read, decide, write, sleep."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from prometheus_client import start_http_server

from . import metrics
from .cluster import Cluster
from .decision import UNTAINT, Decision, decide
from .model import Memory
from .settings import Settings

log = logging.getLogger("node_compactor")


class Controller:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cluster = Cluster(settings)
        self._memory: Memory | None = None
        self._is_stopping = False

    def stop(self, *_: object) -> None:
        self._is_stopping = True

    def run(self) -> None:
        """There is no clean-up at the start: the first cycle corrects the taints without opening every node."""
        while not self._is_stopping:
            Path(self._settings.health_file).touch()
            try:
                with metrics.DURATION.time():
                    self._cycle()
                metrics.CYCLES.labels("success").inc()
            except Exception:
                log.exception("the cycle failed")
                metrics.CYCLES.labels("error").inc()
                self._cluster = Cluster(self._settings)
            wake = time.monotonic() + self._settings.interval
            while not self._is_stopping and time.monotonic() < wake:
                time.sleep(0.05)
        # Nobody else would ever take our marks off.
        tainted, reserved = self._cluster.marked_nodes()
        for action, name, write in self._writes(Decision(untaint=dict.fromkeys(tainted, UNTAINT), release=reserved)):
            self._write(action, name, write)

    def _cycle(self) -> None:
        earlier = self._memory or self._cluster.load_memory()
        snapshot = self._cluster.snapshot()
        decision = decide(snapshot, earlier, self._settings, time.time())
        self._memory = decision.memory
        metrics.observe(snapshot, decision)
        for action, name, write in self._writes(decision):
            if self._is_stopping:
                break
            self._write(action, name, write)
        if decision.memory != earlier and not self._settings.dry_run:
            self._cluster.save_memory(decision.memory)

    def _writes(self, decision: Decision) -> list[tuple[str, str, Callable[[], None]]]:
        """Nodes are opened before others are closed."""
        taint, reserve = self._cluster.set_taint, self._cluster.set_reserved
        return [
            *((reason, name, partial(taint, name, False)) for name, reason in decision.untaint.items()),
            *(("taint", name, partial(taint, name, True)) for name in decision.taint),
            *(("reserve", name, partial(reserve, name, True)) for name in decision.reserve),
            *(("release", name, partial(reserve, name, False)) for name in decision.release),
        ]

    def _write(self, action: str, name: str, write: Callable[[], None]) -> None:
        """One node's failure does not stop the others."""
        log.info("%s %s%s", action, name, " (dry run)" if self._settings.dry_run else "")
        if self._settings.dry_run:
            return
        # A long run of writes is not a hang.
        Path(self._settings.health_file).touch()
        try:
            write()
            status = "success"
        except Exception:
            log.exception("cannot %s %s", action, name)
            status = "error"
        if action.endswith("taint"):
            metrics.OPERATIONS.labels(action, status).inc()


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        settings = Settings.from_environment(os.environ)
    except ValueError as error:
        sys.exit(f"cannot start: {error}")
    controller = Controller(settings)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, controller.stop)
    metrics.describe(settings)
    start_http_server(settings.metrics_port, settings.metrics_address)
    controller.run()


main()
