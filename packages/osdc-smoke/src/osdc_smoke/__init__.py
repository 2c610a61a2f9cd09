"""Helpers for smoke tests. The fixtures come with the pytest plugin, `osdc_smoke.plugin`."""

from ._assertions import assert_deployed, assert_objects_live, find_helm_release, live_objects
from ._commands import DEFAULT_TIMEOUT, run_helm, run_kubectl
from ._retry import BACKOFF_DELAYS, BACKOFF_DELAYS_CI, BACKOFF_DELAYS_LOCAL, retry_with_backoff

__all__ = [
    "BACKOFF_DELAYS",
    "BACKOFF_DELAYS_CI",
    "BACKOFF_DELAYS_LOCAL",
    "DEFAULT_TIMEOUT",
    "assert_deployed",
    "assert_objects_live",
    "find_helm_release",
    "live_objects",
    "retry_with_backoff",
    "run_helm",
    "run_kubectl",
]
