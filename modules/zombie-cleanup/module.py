from collections.abc import Iterator

from osdc_config import Cluster, Finding
from osdc_generators import Context, Image, Objects, Step, kube, names

NAME = "zombie-cleanup"
NAMESPACE = names.RUNNER_NAMESPACE


def check(ctx: Context) -> Iterator[Finding]:
    settings = ctx.cluster.zombie_cleanup
    busy, running = settings.busy_max_age_hours, settings.running_max_age_hours
    if busy < running:
        message = (
            f"zombie_cleanup.busy_max_age_hours ({busy}) is below running_max_age_hours ({running}), "
            "so a runner with a job would be deleted sooner than an idle one"
        )
        written = "busy" if "busy_max_age_hours" in settings.model_fields_set else "running"
        hint = "Raise busy_max_age_hours or lower running_max_age_hours."
        yield Finding.error("invalid-value", message, settings.position(f"{written}_max_age_hours"), hint)


def pushgateway(cluster: Cluster) -> str:
    """Unless it is set, the monitoring module's own, or none without that module."""
    settings = cluster.zombie_cleanup
    if "pushgateway_url" in settings.model_fields_set:
        return settings.pushgateway_url
    own = f"http://prometheus-pushgateway.{cluster.monitoring.namespace}.svc.cluster.local:9091"
    return own if "monitoring" in cluster.modules else ""


def steps(ctx: Context) -> Iterator[Step]:
    settings = ctx.cluster.zombie_cleanup
    # The compactor needs the same libraries, so the images share that layer.
    requirements = ctx.component("node-compactor").path("docker/requirements.txt")
    image = Image(NAME, ctx.path("src/zombie_cleanup"), requirements)
    variables = {
        "TARGET_NAMESPACE": NAMESPACE,
        "PENDING_MAX_AGE_HOURS": settings.pending_max_age_hours,
        "RUNNING_MAX_AGE_HOURS": settings.running_max_age_hours,
        "BUSY_MAX_AGE_HOURS": settings.busy_max_age_hours,
        "DRY_RUN": str(settings.dry_run).lower(),
        "PUSHGATEWAY_URL": pushgateway(ctx.cluster),
    }
    container = {
        "name": "cleanup",
        "image": image.reference,
        "env": kube.env(variables),
        "resources": kube.resources(("1", "512Mi"), ("4", "4Gi")),
        "securityContext": kube.hardened(),
    }
    rules = [kube.rule("pods", "get list delete"), kube.rule("ephemeralrunners", "get list", "actions.github.com")]
    yield image
    yield Objects(
        [
            kube.service_account(NAME, NAMESPACE),
            *kube.grant(NAME, kube.account_subject(NAME, NAMESPACE), rules, NAMESPACE),
            kube.cron_job(NAME, NAMESPACE, "0 * * * *", container),
        ]
    )
