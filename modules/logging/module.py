from collections.abc import Iterator

from osdc_generators import Context, Objects, OperatorSecret, Step, alloy_steps, kube

JOURNAL, EVENTS = "alloy-logging", "alloy-events"


def steps(ctx: Context) -> Iterator[Step]:
    namespace, url = ctx.cluster.logging.namespace, ctx.cluster.logging.grafana_cloud_loki_url
    keys = "loki-username", "loki-api-key-write"
    secret = OperatorSecret("grafana-cloud-credentials", namespace, (keys,), "without it no log leaves the cluster")
    # In place of the chart's role, which may read every Secret.
    read_events = kube.grant(EVENTS, kube.account_subject(EVENTS, namespace), [kube.rule("events", "get list watch")])
    yield Objects([kube.manifest("v1", "Namespace", namespace), *read_events])
    for name in (JOURNAL, EVENTS):
        yield from alloy_steps(ctx, name, secret, timeout_seconds=600, url=url, namespace=namespace)
