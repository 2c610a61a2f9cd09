"""Another team installs KEDA here, so this only gives it a namespace."""

from collections.abc import Iterator

from osdc_generators import Context, Objects, Step, kube


def steps(ctx: Context) -> Iterator[Step]:
    yield Objects([kube.manifest("v1", "Namespace", "keda", labels={"team": "autoscaling"})])
