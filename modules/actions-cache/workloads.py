"""The service that jobs call, and the CronJob that deletes old entries. Each has an IAM role of its own."""

from osdc_generators import Context, Manifest, kube
from osdc_generators.kit import parse_quantity

from .settings import Settings, bucket

NAME, SWEEPER, SIGNING_KEY = "actions-cache", "actions-cache-sweep", "actions-cache-signing-key"
PORT = 8080
TOKEN_ISSUER = "https://token.actions.githubusercontent.com"
RESULTS_URL = "https://results-receiver.actions.githubusercontent.com"


def _container(ctx: Context, image: str, command: str, variables: dict[str, object]) -> Manifest:
    settings = ctx.settings(Settings)
    shared = {
        "BUCKET": bucket(ctx),
        "BUCKET_REGION": ctx.cluster.region,
        "MAX_REPOSITORY_BYTES": int(parse_quantity(settings.max_repository_size)),
        "MAX_BYTES": int(parse_quantity(settings.max_size)),
        # The ordinary S3 endpoint has no IPv6 address.
        "AWS_USE_DUALSTACK_ENDPOINT": "true" if ctx.cluster.base.ip_family == "ipv6" else "false",
    }
    return {
        "name": command,
        "image": image,
        "args": [command],
        "env": kube.env(shared | variables),
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "512Mi"}},
        "securityContext": kube.hardened(),
    }


def service(ctx: Context, image: str) -> list[Manifest]:
    """Build the replicas, with their account, Service and disruption budget."""
    settings, selector = ctx.settings(Settings), {"app.kubernetes.io/name": NAME}
    variables: dict[str, object] = {
        "PORT": PORT,
        "TOKEN_ISSUER": TOKEN_ISSUER,
        "RESULTS_URL": RESULTS_URL,
        "MAX_ENTRY_BYTES": int(parse_quantity(settings.max_entry_size)),
    }
    container = _container(ctx, image, "serve", variables)
    key = {"secretKeyRef": {"name": SIGNING_KEY, "key": "password"}}
    container["env"].append({"name": "SIGNING_KEY", "valueFrom": key})
    # It does not depend on S3, so that a job is told at once, and why, when that is down.
    probe = {"httpGet": {"path": "/metrics", "port": "http"}, "timeoutSeconds": 5}
    container |= {
        "ports": [{"name": "http", "containerPort": PORT}],
        "startupProbe": probe | {"periodSeconds": 2, "failureThreshold": 150},
        "readinessProbe": probe | {"periodSeconds": 5},
        "livenessProbe": probe | {"periodSeconds": 30},
        "volumeMounts": [kube.mount("tmp", "/tmp")],
        # Nodes send it new connections for a moment after its deletion.
        "lifecycle": {"preStop": {"sleep": {"seconds": 5}}},
    }
    spread = {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": selector}}
    places = ("topology.kubernetes.io/zone", "kubernetes.io/hostname")
    pod = {
        "serviceAccountName": NAME,
        # The token for its IAM role is another.
        "automountServiceAccountToken": False,
        **kube.on_base_nodes(),
        "topologySpreadConstraints": [spread | {"topologyKey": place} for place in places],
        "terminationGracePeriodSeconds": 120,
        "containers": [container],
        "volumes": [{"name": "tmp", "emptyDir": {"sizeLimit": "16Mi"}}],
    }
    # AWS charges for each byte between zones.
    spec = {"selector": selector, "ports": [{"name": "http", "port": PORT}], "trafficDistribution": "PreferClose"}
    namespace = settings.namespace
    return [
        kube.service_account(NAME, namespace, ctx.output("service_role_arn")),
        kube.workload("Deployment", NAME, namespace, selector=selector, pod=pod, replicas=settings.replicas),
        kube.manifest("v1", "Service", NAME, namespace, labels=selector, spec=spec),
        kube.disruption_budget(NAME, namespace, selector, 1),
    ]


def sweeper(ctx: Context, image: str) -> list[Manifest]:
    """Build the hourly CronJob, with its account."""
    settings = ctx.settings(Settings)
    variables: dict[str, object] = {"UNUSED_DAYS": settings.unused_days}
    cron_job = kube.cron_job(SWEEPER, settings.namespace, "17 * * * *", _container(ctx, image, "sweep", variables))
    # It lists the whole bucket.
    cron_job["spec"]["jobTemplate"]["spec"]["activeDeadlineSeconds"] = 3000
    return [kube.service_account(SWEEPER, settings.namespace, ctx.output("sweep_role_arn")), cron_job]
