from collections.abc import Iterator

from osdc_generators import Context, Objects, Step, generate_buildkit


def steps(ctx: Context) -> Iterator[Step]:
    buildkit = generate_buildkit(ctx.cluster, instances=ctx.instances)
    yield Objects(buildkit.pools)
    yield Objects(buildkit.support, wait_seconds=300)
    yield Objects(buildkit.deployments, wait_seconds=900)
    yield Objects(buildkit.scaled_objects)
