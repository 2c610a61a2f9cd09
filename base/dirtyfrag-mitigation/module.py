from collections.abc import Iterator

from osdc_generators import Context, Objects, Step, gate_objects


def steps(ctx: Context) -> Iterator[Step]:

    yield Objects(gate_objects(ctx, "scripts/configure.sh", max_unavailable="25%"))
