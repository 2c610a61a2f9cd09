from collections.abc import Iterator

from osdc_generators import Context, Objects, Step, gate_objects


def steps(ctx: Context) -> Iterator[Step]:
    # Half at a time, so that one stuck pod cannot block the fleet.
    yield Objects(gate_objects(ctx, "scripts/configure.sh", max_unavailable="50%"))
