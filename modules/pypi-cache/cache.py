"""A Python wheel cache with one instance for each slug: `cpu`, and each CUDA release such as `cu128`."""

from collections.abc import Iterator

from osdc_generators import Context, Manifest, PypiCache, kube, names

from .daemons import COLLECTOR, SYNCER, loop_deployments
from .pod import CLAIM, GENERATION_CONFIG_MAP, METRICS_PORT, NGINX_CONFIG_MAP, cache_pod, nginx_files, selector
from .settings import Settings
from .sizing import NAME, PodSize
from .wheelhouse_access import MOUNT_OPTIONS

_STORAGE_CLASS = "efs-pypi-cache"
_LABELS = {"app.kubernetes.io/name": NAME}


def _storage(ctx: Context, file_system_id: str) -> Iterator[Manifest]:
    """Yield the StorageClass and the claim of the wheelhouse on EFS."""
    yield kube.manifest(
        "storage.k8s.io/v1",
        "StorageClass",
        _STORAGE_CLASS,
        provisioner="efs.csi.aws.com",
        parameters={
            "provisioningMode": "efs-ap",
            "fileSystemId": file_system_id,
            "directoryPerms": "755",
            "basePath": f"/{NAME}",
        },
        mountOptions=list(MOUNT_OPTIONS),
        reclaimPolicy="Retain",
        volumeBindingMode="Immediate",
    )
    claim = {
        "accessModes": ["ReadWriteMany"],
        "storageClassName": _STORAGE_CLASS,
        "resources": {"requests": {"storage": ctx.settings(Settings).storage_request}},
    }
    yield kube.manifest("v1", "PersistentVolumeClaim", CLAIM, ctx.settings(Settings).namespace, spec=claim)


def _network_policy(ctx: Context, *, serves_isolated: bool) -> Manifest:
    """Build the policy that admits jobs to the cache, and monitoring to its metrics."""
    monitoring = ctx.cluster.block("monitoring").namespace
    admitted = [(names.RUNNER_NAMESPACE, ctx.settings(Settings).server_port), (monitoring, METRICS_PORT)]
    ingress = [
        {
            "from": [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}],
            "ports": [{"port": port, "protocol": "TCP"}],
        }
        for namespace, port in admitted
    ]
    if serves_isolated:
        # Such a job comes from its node's address, which no selector names.
        del ingress[0]["from"]
    spec = {"podSelector": {"matchLabels": {"app": NAME}}, "policyTypes": ["Ingress"], "ingress": ingress}
    name = f"{NAME}-ingress"
    return kube.manifest("networking.k8s.io/v1", "NetworkPolicy", name, ctx.settings(Settings).namespace, spec=spec)


def _service_and_budget(ctx: Context, slug: str) -> Iterator[Manifest]:
    """Yield the Service and the disruption budget of one instance."""
    settings, name = ctx.settings(Settings), f"{NAME}-{slug}"
    ports = [
        {"name": port_name, "port": port, "targetPort": port_name, "protocol": "TCP"}
        for port_name, port in (("http", settings.server_port), ("metrics", METRICS_PORT))
    ]
    labels = selector(slug) | _LABELS
    spec = {"selector": selector(slug), "ports": ports}
    yield kube.manifest("v1", "Service", name, settings.namespace, labels=labels, spec=spec)
    # Keeping the only replica available would block every drain.
    limit = {"minAvailable": 1} if settings.replicas > 1 else {"maxUnavailable": 1}
    budget = {**limit, "selector": {"matchLabels": selector(slug)}}
    yield kube.manifest("policy/v1", "PodDisruptionBudget", name, settings.namespace, labels=labels, spec=budget)


def generate(
    ctx: Context,
    *,
    file_system_id: str,
    dns_address: str,
    collector_role_arn: str,
    syncer_role_arn: str,
    loop_image: str,
    serves_isolated: bool = False,
) -> PypiCache:
    """Generate the `pypi-cache` module's objects. Raises ConfigError if the pods cannot fit their nodes.

    `dns_address` is where nginx resolves its upstreams. `serves_isolated` is whether a runner has `isolation: node`.
    """
    settings = ctx.settings(Settings)
    size = PodSize.of(ctx)
    files = nginx_files(ctx, size, dns_address)
    support = [
        kube.manifest("v1", "Namespace", settings.namespace),
        kube.service_account(NAME, settings.namespace),
        kube.service_account(COLLECTOR, settings.namespace, collector_role_arn),
        kube.service_account(SYNCER, settings.namespace, syncer_role_arn),
        kube.config_map(NGINX_CONFIG_MAP, settings.namespace, files),
        *_storage(ctx, file_system_id),
        _network_policy(ctx, serves_isolated=serves_isolated),
    ]
    for slug in settings.slugs:
        support += _service_and_budget(ctx, slug)
    deployments = [
        kube.workload(
            "Deployment",
            f"{NAME}-{slug}",
            settings.namespace,
            selector=selector(slug),
            labels=_LABELS,
            pod=cache_pod(ctx, size, slug),
            restart_on=[*files.values(), *MOUNT_OPTIONS],
            replicas=settings.replicas,
            # Without a surge, a new pod takes the old one's place and finds its warm cache. A lone pod must overlap.
            strategy=kube.rolling(1, 0) if settings.replicas > 1 else kube.rolling(0, 1),
        )
        for slug in settings.slugs
    ]
    daemons = loop_deployments(ctx, loop_image, collector_role_arn, syncer_role_arn)
    return PypiCache(size.karpenter_objects(ctx), support, deployments, daemons, GENERATION_CONFIG_MAP)
