from collections.abc import Iterator

from osdc_config import Finding
from osdc_generators import RuleContext, check_push_url


def check_url(ctx: RuleContext) -> Iterator[Finding]:
    url, key = ctx.cluster.monitoring.grafana_cloud_url, "grafana_cloud_url"
    return check_push_url(f"monitoring.{key}", url, ctx.cluster.position("monitoring", key), suffix="/api/prom/push")


def check_alert_labels(ctx: RuleContext) -> Iterator[Finding]:
    settings = ctx.cluster.monitoring
    for label in sorted(settings.alert_labels.keys() & {"alertname", "cluster", "severity"}):
        message = f"monitoring.alert_labels cannot set '{label}', which every alert has already"
        yield Finding.error("invalid-value", message, settings.position("alert_labels", label), "Use another name.")
