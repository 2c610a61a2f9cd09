from collections.abc import Iterator

from osdc_generators import Chart, Context, HelmRelease, Step


def steps(ctx: Context) -> Iterator[Step]:
    chart = Chart("https://kedacore.github.io/charts", "keda", ctx.cluster.keda.chart_version)
    yield HelmRelease("keda", "keda", chart, ctx.values({}))
