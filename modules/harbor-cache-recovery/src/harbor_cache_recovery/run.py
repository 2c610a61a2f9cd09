"""One run, from its environment to its exit code."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from .cluster import pending_pods
from .decision import COOLDOWN, MOST_PURGES, Repository, suspects
from .harbor import Harbor, HarborError
from .settings import Settings

log = logging.getLogger(__name__)


def _recover(harbor: Harbor, repository: Repository, pods: int, now: datetime, *, dry_run: bool) -> bool:
    """Whether it was due for a purge."""
    since = harbor.cached_since(repository)
    if since is None:
        log.info("leaving %s: it is not in the cache", repository)
        return False
    if now - since < COOLDOWN:
        log.warning("leaving %s, which holds up %d pods: it was cached afresh at %s", repository, pods, since)
        return False
    log.info("%s %s, which holds up %d pods", "would purge" if dry_run else "purging", repository, pods)
    if not dry_run:
        harbor.purge(repository)
    return True


def run(environ: Mapping[str, str]) -> int:
    try:
        settings = Settings.from_environment(environ)
    except ValueError as error:
        log.error("cannot start: %s", error)
        return 1
    now = datetime.now(UTC)
    created_by = now - timedelta(seconds=settings.min_pod_age_seconds)
    try:
        found = suspects(pending_pods(settings.kubeconfig), settings.cache_projects, created_by)
    except Exception:
        log.exception("cannot list the pending pods")
        return 1
    log.info("%d repositories look corrupt", len(found))
    harbor, purged, failed = Harbor(settings), 0, 0
    for repository, pods in found:
        # Failures count too, or a Harbor that hangs would keep the run until its deadline.
        if purged + failed == MOST_PURGES:
            log.warning("leaving %s to the next run: one run purges at most %d", repository, MOST_PURGES)
            continue
        try:
            purged += _recover(harbor, repository, pods, now, dry_run=settings.dry_run)
        except HarborError as error:
            log.error("cannot purge %s: %s", repository, error)
            failed += 1
    return 1 if failed else 0
