from collections.abc import Iterator

from osdc_generators import Context, Objects, Step, gate_objects, kube, names


def steps(ctx: Context) -> Iterator[Step]:
    nodes = kube.requirement(names.WORKLOAD_LABEL, names.RUNNER_WORKLOAD, names.BUILDKIT_WORKLOAD)
    yield Objects(gate_objects(ctx, "scripts/configure.sh", max_unavailable="25%", nodes=nodes))
