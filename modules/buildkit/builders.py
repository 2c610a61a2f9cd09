"""Remote image builders for amd64 and arm64."""

from osdc_config import ConfigError, Finding
from osdc_generators import MIRRORS, BuildKit, Context, IpFamily, Manifest, kube, names
from osdc_generators.kit import Arch, raise_for_errors, read_text, render_template

from .balancer import BUILD_PORT, BUILDER_LABELS, BUILDER_SELECTOR, DEBUG_PORT, METRICS_URL, balancer_objects
from .settings import Settings
from .sizing import Builders

_ARCHITECTURES: tuple[Arch, ...] = ("arm64", "amd64")
_NAMESPACE = names.BUILDKIT_NAMESPACE
# The 120-minute limit on a build, and 15 more.
_GRACE_SECONDS = 8100
# Builders leave slowly, which keeps their layer caches warm.
_SCALE_DOWN_SECONDS = 1200


def _container(builders: Builders, family: IpFamily) -> Manifest:
    """Build the container of one builder."""
    probe = {
        "exec": {"command": ["buildctl", "debug", "workers"]},
        "initialDelaySeconds": 5,
        "periodSeconds": 30,
        # A builder under load answers slowly, and a restart would lose its build.
        "timeoutSeconds": 10,
    }
    return {
        "name": "buildkitd",
        "image": "moby/buildkit:v0.29.0",
        "args": [
            "--addr=unix:///run/buildkit/buildkitd.sock",
            f"--addr=tcp://{family.any_host}:{BUILD_PORT}",
            f"--debugaddr={family.any_host}:{DEBUG_PORT}",
            "--config=/etc/buildkit/buildkitd.toml",
            "--root=/var/lib/buildkit",
        ],
        "env": [kube.env_from_field("POD_NAME", "metadata.name")],
        "ports": [{"name": "buildkit", "containerPort": BUILD_PORT}, {"name": "metrics", "containerPort": DEBUG_PORT}],
        "readinessProbe": probe,
        "livenessProbe": dict(probe),
        "lifecycle": {"preStop": {"exec": {"command": ["/bin/sh", "/opt/drain/drain.sh"]}}},
        "resources": kube.resources((str(builders.cores), f"{builders.memory_gib}Gi")),
        "securityContext": {"privileged": True},
        "volumeMounts": [
            kube.mount("config", "/etc/buildkit", read_only=True),
            kube.mount("drain", "/opt/drain", read_only=True),
            kube.mount("cache", "/var/lib/buildkit", subPathExpr="$(POD_NAME)"),
        ],
    }


def _deployment(ctx: Context, builders: Builders, config: str) -> Manifest:
    """Build the Deployment of one architecture's builders."""
    pod = {
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": _GRACE_SECONDS,
        "nodeSelector": {names.WORKLOAD_LABEL: names.BUILDKIT_WORKLOAD, "kubernetes.io/arch": builders.arch},
        "tolerations": [kube.toleration(builders.taint, "true"), kube.toleration(names.INSTANCE_TYPE_LABEL)],
        "containers": [_container(builders, IpFamily.of(ctx.cluster))],
        "volumes": [
            kube.config_map_volume("config", "buildkitd-config"),
            kube.config_map_volume("drain", "buildkitd-drain"),
            kube.host_volume("cache", f"{names.INSTANCE_STORE_PATH}/buildkit-cache"),
        ],
    }
    return kube.workload(
        "Deployment",
        f"buildkitd-{builders.arch}",
        _NAMESPACE,
        selector=BUILDER_SELECTOR | {"arch": builders.arch},
        labels=BUILDER_LABELS,
        pod=pod,
        restart_on=[config],
        # Under autoscaling the count is KEDA's, and a deploy must not reset it.
        replicas=None if ctx.settings(Settings).autoscaling.enabled else builders.most,
        strategy=kube.rolling(1, max_surge=0),
    )


def _budget(arch: Arch) -> Manifest:
    """Build the budget that lets a drain take only one builder at a time."""
    return kube.disruption_budget(f"buildkitd-{arch}", _NAMESPACE, BUILDER_SELECTOR | {"arch": arch}, 1)


def _scaled_object(ctx: Context, arch: Arch) -> Manifest:
    """Build the ScaledObject by which KEDA keeps one builder for each build that runs or waits."""
    minimum, maximum, fallback = ctx.settings(Settings).autoscaling.range(arch)
    scale_down = {
        "stabilizationWindowSeconds": _SCALE_DOWN_SECONDS,
        "selectPolicy": "Max",
        "policies": [
            {"type": "Pods", "value": 10, "periodSeconds": _SCALE_DOWN_SECONDS},
            {"type": "Percent", "value": 20, "periodSeconds": _SCALE_DOWN_SECONDS},
        ],
    }
    metric = {
        "url": METRICS_URL,
        "format": "prometheus",
        "valueLocation": f'haproxy_backend_current_sessions{{proxy="bk_{arch}"}}',
        "targetValue": "1",
    }
    spec = {
        "scaleTargetRef": {"name": f"buildkitd-{arch}"},
        "minReplicaCount": minimum,
        "maxReplicaCount": maximum,
        "fallback": {"failureThreshold": 3, "replicas": fallback} if fallback else None,
        "cooldownPeriod": _SCALE_DOWN_SECONDS,
        "advanced": {"horizontalPodAutoscalerConfig": {"behavior": {"scaleDown": scale_down}}},
        # KEDA's fallback works only with this metric type.
        "triggers": [{"type": "metrics-api", "metricType": "AverageValue", "metadata": metric}],
    }
    return kube.manifest("keda.sh/v1alpha1", "ScaledObject", f"buildkitd-{arch}", _NAMESPACE, spec=kube.present(spec))


def generate(ctx: Context, *, serves_isolated: bool = False) -> BuildKit:
    """Generate the `buildkit` module's objects. Raises ConfigError if the instance types cannot hold the builders."""
    all_builders: list[Builders] = []
    findings: list[Finding] = []
    for arch in _ARCHITECTURES:
        try:
            all_builders.append(Builders.size(ctx, arch))
        except ConfigError as error:
            findings += error.findings
    raise_for_errors(findings)
    mirrors = [mirror for mirror in MIRRORS if mirror.registry != "public.ecr.aws"]
    config = render_template(ctx.path("templates/buildkitd.toml.j2"), harbor=names.HARBOR_IN_PODS, mirrors=mirrors)
    return BuildKit(
        pools=[item for builders in all_builders for item in builders.karpenter_objects(ctx)],
        support=[
            kube.manifest("v1", "Namespace", _NAMESPACE),
            kube.config_map("buildkitd-config", _NAMESPACE, {"buildkitd.toml": config}),
            kube.config_map("buildkitd-drain", _NAMESPACE, {"drain.sh": read_text(ctx.path("templates/drain.sh"))}),
            *balancer_objects(ctx, all_builders, serves_isolated=serves_isolated),
            *map(_budget, _ARCHITECTURES),
        ],
        deployments=[_deployment(ctx, builders, config) for builders in all_builders],
        scaled_objects=[
            _scaled_object(ctx, arch) for arch in _ARCHITECTURES if ctx.settings(Settings).autoscaling.enabled
        ],
    )
