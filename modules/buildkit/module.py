from collections.abc import Iterator

from osdc_config import Finding
from osdc_generators import Context, Objects, Step, buildkit_warnings, generate_buildkit


def check(ctx: Context) -> Iterator[Finding]:
    yield from buildkit_warnings(ctx.cluster)
    autoscaling = ctx.cluster.buildkit.autoscaling
    if autoscaling.enabled and "keda" not in ctx.cluster.modules:
        message = "buildkit.autoscaling needs the keda module"
        yield Finding.error("module-order", message, autoscaling.position("enabled"), "Add 'keda' above 'buildkit'.")


def steps(ctx: Context) -> Iterator[Step]:
    buildkit = generate_buildkit(ctx.cluster, instances=ctx.instances)
    yield Objects(buildkit.pools)
    yield Objects(buildkit.support, wait_seconds=300)
    yield Objects(buildkit.deployments, wait_seconds=900)
    yield Objects(buildkit.scaled_objects)
