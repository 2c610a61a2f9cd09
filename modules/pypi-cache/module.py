from collections.abc import Iterator
from uuid import uuid4

from osdc_generators import (
    Action,
    Change,
    Context,
    Image,
    JobAdditions,
    JobService,
    LiveCluster,
    Objects,
    Step,
    Switch,
    Unknown,
    kube,
)

from . import wheelhouse_access
from .cache import generate
from .settings import Settings
from .sizing import DISK_GIB, NAME, TAINT

CLEAR = Switch("PYPI_CACHE_CLEAR")


def steps(ctx: Context) -> Iterator[Step]:
    settings = ctx.settings(Settings)
    image = Image("pypi-wheel-loop", ctx.path("src/wheel_loop"), ctx.path("docker/requirements.txt"))
    dns = ctx.live.read("v1", "Service", "kube-dns", "kube-system")
    file_system_id, collector_role_arn = ctx.output("efs_filesystem_id"), ctx.output("wants_collector_role_arn")
    # No output of its own: a module is evaluated before its root is planned, and an older state would lack it.
    driver_role_arn = collector_role_arn.replace("-pypi-wants-collector-role", "-efs-csi-driver-role")
    cache = generate(
        ctx,
        file_system_id=file_system_id,
        dns_address=dns if isinstance(dns, Unknown) else dns["spec"]["clusterIP"],
        collector_role_arn=collector_role_arn,
        syncer_role_arn=ctx.output("wheel_syncer_role_arn"),
        loop_image=image.reference,
        serves_isolated=any(runner.owns_node for runner in ctx.blueprint.definitions.all_runners),
    )
    yield ctx.terraform_on_base(
        namespace=settings.namespace,
        bucket_name=settings.bucket,
        efs_csi_version=settings.efs_csi_version,
        efs_csi_tolerations=[*kube.on_base_nodes()["tolerations"], kube.toleration(TAINT, NAME)],
    )
    yield image
    yield Objects([*cache.support, *cache.pools])
    yield wheelhouse_access.sign_in_to_mount(settings.namespace)
    # The first deploy waits for a node to boot, and a later one for each replica in turn.
    yield Objects(cache.deployments, wait_seconds=300 * settings.replicas)
    yield Objects(cache.daemons, wait_seconds=120)
    # Only now has every pod mounted as the driver's role. Any sooner, the policy would cut running pods off.
    yield wheelhouse_access.admit_only_the_driver(file_system_id, driver_role_arn)
    yield clear_on_request(cache.generation, settings.namespace)


def job_additions(ctx: Context) -> JobAdditions:
    """Point pip and uv in every job at the cache's CPU instance.

    They get no second index, from which they could pick another build or another project of the same name.
    """
    settings = ctx.settings(Settings)
    host = f"pypi-cache-cpu.{settings.namespace}.svc.cluster.local"
    address = f"{host}:{settings.server_port}"
    index, torch_index = f"http://{address}/simple/", f"http://{address}/whl/cpu/"
    variables = {
        "PIP_INDEX_URL": index,
        "UV_DEFAULT_INDEX": index,
        "PYPI_CACHE_SIMPLE_URL": index,
        "PYPI_CACHE_WHL_URL": torch_index,
        "PIP_TRUSTED_HOST": host,
        "UV_INSECURE_HOST": address,
    }
    hosts = [f"{NAME}-{slug}.{settings.namespace}.svc.cluster.local" for slug in settings.slugs]
    services = [JobService(name=NAME, host=each, port=settings.server_port) for each in hosts]
    return JobAdditions(variables=variables, services=services)


def standing_nodes(ctx: Context) -> Iterator[tuple[str, str, int, int]]:
    """Tell the capacity tools of the cache's own nodes. Each holds one pod of every slug."""
    settings = ctx.settings(Settings)
    if settings.instance_type:
        yield "pypi-cache's nodes", settings.instance_type, settings.replicas, DISK_GIB


def clear_on_request(generation: str, namespace: str) -> Action:
    """Every replica reads the generation into its cache keys, so a new one empties them all without a restart."""

    def diff(live: LiveCluster) -> Iterator[Change]:
        if CLEAR.read(live.environ) == "yes":
            yield Change("update", "ConfigMap", generation, namespace, "every replica forgets what it has cached")

    def apply(live: LiveCluster) -> None:
        # It has no module label: were it pruned, the entries from before the first clearing would return.
        live.kube.apply(kube.config_map(generation, namespace, {"id": uuid4().hex}))

    return Action("clear the cache", diff, apply, switches=[CLEAR])
