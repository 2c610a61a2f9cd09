"""Helpers for smoke tests. The fixtures come with the pytest plugin, `osdc_smoke.plugin`."""

from ._assertions import account_may, assert_deployed, assert_objects_live, live_objects, read_secret
from ._commands import DEFAULT_TIMEOUT, run_aws, run_helm, run_kubectl
from ._drift import differences
from ._filters import filter_daemonsets, filter_deployments, filter_pods, filter_services, find_helm_release
from ._nodes import (
    MIN_NODE_AGE_SECONDS,
    POD_STARTUP_GRACE_SECONDS,
    RECENTLY_STABLE_AGE_SECONDS,
    get_all_node_names,
    get_recently_stable_node_names,
    get_unstable_node_names,
    is_ready,
    pod_age_seconds,
    pod_is_on_unstable_node,
    pod_within_startup_grace,
)
from ._placement import may_run_on
from ._remote import (
    assert_logs_fresh_in_loki,
    assert_metric_fresh_in_mimir,
    fetch_grafana_cloud_credentials,
    loki_read_url,
    mimir_read_url,
    query_loki,
    query_mimir,
)
from ._retry import (
    BACKOFF_ATTEMPTS,
    BACKOFF_DELAYS,
    BACKOFF_DELAYS_CI,
    BACKOFF_DELAYS_LOCAL,
    READY_RETRIES,
    REMOTE_RETRIES,
    backoff_delays,
    retry_query_with_backoff,
    retry_with_backoff,
)
from ._services import list_in_harbor, tunnel
from ._workloads import assert_daemonset_healthy, assert_daemonset_ready, assert_deployment_ready

__all__ = [
    "BACKOFF_ATTEMPTS",
    "BACKOFF_DELAYS",
    "BACKOFF_DELAYS_CI",
    "BACKOFF_DELAYS_LOCAL",
    "DEFAULT_TIMEOUT",
    "MIN_NODE_AGE_SECONDS",
    "POD_STARTUP_GRACE_SECONDS",
    "READY_RETRIES",
    "RECENTLY_STABLE_AGE_SECONDS",
    "REMOTE_RETRIES",
    "account_may",
    "assert_daemonset_healthy",
    "assert_daemonset_ready",
    "assert_deployed",
    "assert_deployment_ready",
    "assert_logs_fresh_in_loki",
    "assert_metric_fresh_in_mimir",
    "assert_objects_live",
    "backoff_delays",
    "differences",
    "fetch_grafana_cloud_credentials",
    "filter_daemonsets",
    "filter_deployments",
    "filter_pods",
    "filter_services",
    "find_helm_release",
    "get_all_node_names",
    "get_recently_stable_node_names",
    "get_unstable_node_names",
    "is_ready",
    "list_in_harbor",
    "live_objects",
    "loki_read_url",
    "may_run_on",
    "mimir_read_url",
    "pod_age_seconds",
    "pod_is_on_unstable_node",
    "pod_within_startup_grace",
    "query_loki",
    "query_mimir",
    "read_secret",
    "retry_query_with_backoff",
    "retry_with_backoff",
    "run_aws",
    "run_helm",
    "run_kubectl",
    "tunnel",
]
