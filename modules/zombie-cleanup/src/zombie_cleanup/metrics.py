"""What a run tells the Pushgateway. Each push replaces the last, so even the counters describe one run."""

from prometheus_client import CollectorRegistry, Counter, Gauge, push_to_gateway

from .decision import Verdict
from .sweep import Outcome

_PREFIX = "zombie_cleanup"


def _gauges(outcome: Outcome) -> list[tuple[str, str, float]]:
    verdicts = outcome.verdicts
    return [
        ("pods_total", "Pods in the namespace", verdicts.total()),
        ("zombies_found", "Pods past their limit", verdicts[Verdict.ZOMBIE] + verdicts[Verdict.HUNG]),
        ("pods_deleted", "Pods deleted; none in a dry run", outcome.deleted.total()),
        ("pods_failed", "Deletions that failed", outcome.failed),
        ("pods_skipped", "Zombies that the cap left to a later run", outcome.deferred),
        ("pods_managed_skipped", "Pods that a controller looks after", verdicts[Verdict.MANAGED]),
        ("oldest_zombie_age_hours", "Age of the oldest zombie", outcome.oldest_zombie_hours),
        ("runner_pods_busy_skipped", "Runners kept because they have a job", verdicts[Verdict.BUSY]),
        ("job_pods_protected", "Job pods kept because their runner is alive", verdicts[Verdict.ANCHORED]),
        ("failsafe_protected", "Pods kept because runners could not be listed", verdicts[Verdict.UNVERIFIED]),
        ("ephemeralrunner_read_errors", "Failed reads of EphemeralRunners", outcome.read_errors),
        ("recheck_skipped", "Zombies spared at the last look", outcome.spared),
    ]


def push(url: str, outcome: Outcome | None, seconds: float) -> None:
    """Raises OSError. Without an outcome no count is pushed: zeros would read as a clean namespace."""
    registry = CollectorRegistry()
    runs = Counter("runs", "Runs, by outcome", ["status"], _PREFIX, registry=registry)
    is_success = outcome is not None and outcome.is_success
    runs.labels("success").inc(is_success)
    runs.labels("failure").inc(not is_success)
    Gauge("duration_seconds", "Length of the run", (), _PREFIX, registry=registry).set(seconds)
    if outcome:
        for name, meaning, value in _gauges(outcome):
            Gauge(name, meaning, (), _PREFIX, registry=registry).set(value)
        hung = Counter("busy_hardcap_deletions", "Pods deleted while in use", (), _PREFIX, registry=registry)
        hung.inc(outcome.deleted[Verdict.HUNG])
    push_to_gateway(url, "zombie-cleanup", registry, timeout=10)
