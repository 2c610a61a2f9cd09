from collections.abc import Iterator

from osdc_generators import Context, Objects, Step


def steps(ctx: Context) -> Iterator[Step]:
    yield Objects(ctx.manifests())
