"""One run, from its environment to its exit code."""

import logging
import time
from collections.abc import Mapping

from . import metrics
from .cluster import Cluster
from .settings import Settings
from .sweep import Sweep

log = logging.getLogger(__name__)


def run(environ: Mapping[str, str]) -> int:
    try:
        settings = Settings.from_environment(environ)
    except ValueError as error:
        log.error("cannot start: %s", error)
        return 1
    started, outcome = time.monotonic(), None
    try:
        outcome = Sweep(Cluster(settings), settings).run()
        counts = outcome.deleted.total(), outcome.verdicts.total(), outcome.deferred
        log.info("deleted %d of %d pods, and left %d zombies to the next run", *counts)
    except Exception:
        log.exception("the run failed")
    if settings.pushgateway_url:
        try:
            metrics.push(settings.pushgateway_url, outcome, time.monotonic() - started)
        except OSError as error:
            log.warning("cannot push metrics: %s", error)
    return 0 if outcome and outcome.is_success else 1
