from collections.abc import Iterator

from osdc_config import Finding, Model, Positive
from osdc_generators import Context, Objects, RuleContext, Step, kube, names


class Settings(Model):
    max_pods: Positive = 1000


def check_pairs(ctx: RuleContext) -> Iterator[Finding]:
    settings = ctx.settings(Settings)
    if settings.max_pods % 2:
        yield Finding.error("odd-quota", "each job takes two pods", settings.position("max_pods"), "Make it even.")


def steps(ctx: Context) -> Iterator[Step]:
    spec = {"hard": {"pods": str(ctx.settings(Settings).max_pods)}}
    yield Objects([kube.manifest("v1", "ResourceQuota", "jobs", names.RUNNER_NAMESPACE, spec=spec)])
