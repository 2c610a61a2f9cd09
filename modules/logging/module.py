from collections.abc import Iterator

from osdc_config import Finding
from osdc_generators import Context, Objects, OperatorSecret, Step, alloy_steps, check_push_url, kube

JOURNAL, EVENTS = "alloy-logging", "alloy-events"


def check(ctx: Context) -> Iterator[Finding]:
    cluster, settings, key = ctx.cluster, ctx.cluster.logging, "grafana_cloud_loki_url"
    url, position = settings.grafana_cloud_loki_url, cluster.position("logging", key)
    yield from check_push_url(f"logging.{key}", url, position, suffix="/loki/api/v1/push")
    if "monitoring" in cluster.modules and settings.namespace == cluster.monitoring.namespace:
        message = f"logging and monitoring would both own the namespace '{settings.namespace}'"
        yield Finding.error("invalid-value", message, cluster.position("logging", "namespace"), "Give each its own.")


def steps(ctx: Context) -> Iterator[Step]:
    namespace, url = ctx.cluster.logging.namespace, ctx.cluster.logging.grafana_cloud_loki_url
    keys = "loki-username", "loki-api-key-write"
    secret = OperatorSecret("grafana-cloud-credentials", namespace, (keys,), "without it no log leaves the cluster")
    # In place of the chart's role, which may read every Secret.
    read_events = kube.grant(EVENTS, kube.account_subject(EVENTS, namespace), [kube.rule("events", "get list watch")])
    yield Objects([kube.manifest("v1", "Namespace", namespace), *read_events])
    for name in (JOURNAL, EVENTS):
        yield from alloy_steps(ctx, name, secret, timeout_seconds=600, url=url, namespace=namespace)
