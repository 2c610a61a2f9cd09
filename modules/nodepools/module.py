from collections.abc import Iterator

from osdc_config import Finding, Position
from osdc_generators import Context, Objects, Step, generate_nodepools


def check(ctx: Context) -> Iterator[Finding]:
    region = ctx.cluster.region
    if ctx.fleets and all(region in fleet.exclude_regions or not fleet.pools() for fleet in ctx.fleets):
        message = f"'{ctx.module.name}' yields no pool in {region}"
        yield Finding.error("no-definitions", message, Position(ctx.path("defs")), "Take it off the cluster's list.")


def steps(ctx: Context) -> Iterator[Step]:
    pairs = generate_nodepools(
        ctx.cluster,
        ctx.fleets,
        module=ctx.module.name,
        startup_taints=ctx.startup_taints,
        taint_exemptions=ctx.blueprint.taint_exemptions,
        instances=ctx.instances,
        find_script=ctx.path,
    )
    yield Objects([pair.node_class for pair in pairs])
    yield Objects([pair.node_pool for pair in pairs])
