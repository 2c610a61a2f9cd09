import math
from collections.abc import Iterator

from osdc_generators import Context, JobAdditions, JobService, Objects, Step, names
from osdc_generators.kit import behind_firewall

from .balancer import BALANCER_PORTS, BUILD_PORT, DEBUG_PORT
from .builders import generate
from .settings import Settings
from .sizing import Builders


def steps(ctx: Context) -> Iterator[Step]:
    isolated = [runner for runner in ctx.blueprint.definitions.all_runners if runner.owns_node]
    granted = {service.name for _, network in ctx.job_networks(isolated) for service in network.services}
    buildkit = generate(ctx, serves_isolated="BuildKit" in granted)
    yield Objects(buildkit.pools)
    yield Objects(buildkit.support, wait_seconds=300)
    # A build's steps have their builder's network.
    builders = [behind_firewall(ctx, each, ports=[BUILD_PORT, DEBUG_PORT]) for each in buildkit.deployments]
    yield Objects(builders, wait_seconds=900)
    yield Objects(buildkit.scaled_objects)


def job_additions(ctx: Context) -> JobAdditions:
    """Let the admitted jobs reach the balancer. They share the builders' layers and cache mounts."""
    settings = ctx.settings(Settings)
    pod_ports = {"buildkitd": BUILD_PORT} | {f"buildkitd-{arch}": port for arch, port in BALANCER_PORTS.items()}
    services = [
        JobService(
            name="BuildKit",
            host=f"{service}.{names.BUILDKIT_NAMESPACE}.svc.cluster.local",
            port=BUILD_PORT,
            pod_ports=[pod_port],
            writable=True,
            admits=lambda runner, org: settings.admits(runner, org.resource_slug if org else None),
        )
        for service, pod_port in pod_ports.items()
    ]
    return JobAdditions(services=services)


def standing_nodes(ctx: Context) -> Iterator[tuple[str, str, int]]:
    """Tell the capacity tools which nodes run while nothing is being built."""
    settings = ctx.settings(Settings)
    for arch in ("amd64", "arm64"):
        instance, pods = next(iter(Builders.size(ctx, arch).pods_per_node.items()))
        least = settings.autoscaling.range(arch).minimum if settings.autoscaling.enabled else settings.replicas(arch)
        if least:
            yield f"minimum {arch} builders ({least})", instance.name, math.ceil(least / pods)
