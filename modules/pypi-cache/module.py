from collections.abc import Iterator
from uuid import uuid4

from osdc_config import Finding, OsdcError
from osdc_generators import (
    Action,
    Change,
    Context,
    Image,
    LiveCluster,
    Objects,
    Step,
    Unknown,
    generate_pypi_cache,
    kube,
)

REQUIRED = {
    "index_host": "Name the host of the package index, which serves /simple/ and /pypi/.",
    "files_host": "Name the host that the index's download links point at.",
    "cuda_versions": 'List them, as in ["12.8.1"]; with [] there is only the cpu instance.',
    "python_versions": 'List those that wheels are built for, as in ["3.12", "3.13t"].',
    "target_architectures": "List x86_64, aarch64 or both.",
}
EXPORTER_PORT = 9113
LONGEST_ROLE_SUFFIX = "-pypi-wants-collector-role"
IAM_NAME_LIMIT = 64


def check(ctx: Context) -> Iterator[Finding]:
    cluster, settings = ctx.cluster, ctx.cluster.pypi_cache
    for key, hint in REQUIRED.items():
        value = getattr(settings, key)
        if value is None or not (value or key == "cuda_versions"):
            message = f"'{ctx.module.name}' needs pypi_cache.{key}"
            yield Finding.error("missing-key", message, cluster.position("pypi_cache", key), hint)
    if len({settings.server_port, settings.internal_port, EXPORTER_PORT}) < 3:
        message = (
            f"server_port {settings.server_port}, internal_port {settings.internal_port} "
            f"and the exporter's {EXPORTER_PORT} share a pod, so they must differ"
        )
        yield Finding.error("invalid-value", message, cluster.position("pypi_cache"))
    if settings.instance_type and not any("karpenter" in module.lineage for module in ctx.blueprint.graph.modules):
        message = f"'{ctx.module.name}' needs 'karpenter' for its {settings.instance_type} nodes"
        hint = "Add 'karpenter' above it, or set pypi_cache.instance_type to \"\" to use the base nodes."
        yield Finding.error("module-order", message, cluster.position("modules"), hint)
    if len(role := cluster.cluster_name + LONGEST_ROLE_SUFFIX) > IAM_NAME_LIMIT:
        message = f"the role name '{role}' has {len(role)} characters, and IAM allows {IAM_NAME_LIMIT}"
        yield Finding.error("invalid-value", message, cluster.position("cluster_name"), "Shorten cluster_name.")


def steps(ctx: Context) -> Iterator[Step]:
    settings = ctx.cluster.pypi_cache
    image = Image("pypi-wheel-loop", ctx.path("src/wheel_loop"), ctx.path("docker/requirements.txt"))
    dns = ctx.live.read("v1", "Service", "kube-dns", "kube-system")
    cache = generate_pypi_cache(
        ctx.cluster,
        file_system_id=ctx.output("efs_filesystem_id"),
        dns_address=dns if isinstance(dns, Unknown) else dns["spec"]["clusterIP"],
        collector_role_arn=ctx.output("wants_collector_role_arn"),
        syncer_role_arn=ctx.output("wheel_syncer_role_arn"),
        loop_image=image.reference,
        instances=ctx.instances,
    )
    yield ctx.terraform_on_base(
        namespace=settings.namespace, bucket_name=settings.bucket, efs_csi_version=settings.efs_csi_version
    )
    yield image
    yield Objects([*cache.support, *cache.pools])
    # The first deploy waits for a node to boot, and a later one for each replica in turn.
    yield Objects(cache.deployments, wait_seconds=300 * settings.replicas)
    yield Objects(cache.daemons, wait_seconds=120)
    yield clear_on_request(cache.generation, settings.namespace)


def clear_on_request(generation: str, namespace: str) -> Action:
    """Every replica reads the generation into its cache keys, so a new one empties them all without a restart."""

    def diff(live: LiveCluster) -> Iterator[Change]:
        setting = live.environ.get("PYPI_CACHE_CLEAR", "")
        if setting.lower() not in ("", "yes", "true", "no", "false"):
            raise OsdcError(f"PYPI_CACHE_CLEAR is '{setting}'; expected yes or no")
        if setting.lower() in ("yes", "true"):
            yield Change("update", "ConfigMap", generation, namespace, "every replica forgets what it has cached")

    def apply(live: LiveCluster) -> None:
        # It has no module label: were it pruned, the entries from before the first clearing would return.
        live.kube.apply(kube.config_map(generation, namespace, {"id": uuid4().hex}))

    return Action("clear the cache", diff, apply)
