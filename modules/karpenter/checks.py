from collections.abc import Iterator

from osdc_config import Finding
from osdc_generators import RuleContext

# `<name>-karpenter-instance-state-change` must fit EventBridge's 64 characters.
MAX_NAME = 32
# The first release for each Kubernetes version, by Karpenter's compatibility matrix. Our objects need 1.0 anyway.
FIRST_RELEASE = {"1.31": (1, 0, 5), "1.32": (1, 2), "1.33": (1, 5), "1.34": (1, 6), "1.35": (1, 9), "1.36": (1, 13)}


def check_budget(ctx: RuleContext) -> Iterator[Finding]:
    settings = ctx.cluster.karpenter
    if settings.pdb_enabled and settings.pdb_min_available >= settings.replicas:
        message = (
            f"karpenter.pdb_min_available ({settings.pdb_min_available}, {settings.origin('pdb_min_available')}) "
            f"is not below replicas ({settings.replicas}, {settings.origin('replicas')}), "
            "so no node that hosts Karpenter could be drained"
        )
        hint = "Lower it, raise replicas, or set pdb_enabled: false."
        yield Finding.error("budget-blocks-drains", message, settings.position("pdb_min_available"), hint)


def check_replicas(ctx: RuleContext) -> Iterator[Finding]:
    settings, base = ctx.cluster.karpenter, ctx.cluster.base
    if settings.replicas > base.base_node_count:
        message = (
            f"karpenter.replicas ({settings.replicas}, {settings.origin('replicas')}) need a base node each, "
            f"and base_node_count is {base.base_node_count} ({base.origin('base_node_count')})"
        )
        hint = "Lower the one or raise the other."
        yield Finding.error("conflicting-values", message, settings.position("replicas"), hint)


def check_name(ctx: RuleContext) -> Iterator[Finding]:
    cluster = ctx.cluster
    if len(cluster.cluster_name) > MAX_NAME:
        rule = f"{cluster.cluster_name}-karpenter-instance-state-change"
        message = f"the event rule '{rule}' has {len(rule)} characters; the limit is 64"
        hint = f"Keep cluster_name to {MAX_NAME}."
        yield Finding.error("name-too-long", message, cluster.position("cluster_name"), hint)


def check_version(ctx: RuleContext) -> Iterator[Finding]:
    settings, base = ctx.cluster.karpenter, ctx.cluster.base
    numbers = settings.chart_version.removeprefix("v").replace("+", "-").partition("-")[0]
    needed = FIRST_RELEASE.get(base.eks_version, (1, 0))
    if tuple(map(int, numbers.split("."))) < needed:
        message = (
            f"Karpenter {settings.chart_version} ({settings.origin('chart_version')}) does not support "
            f"eks_version {base.eks_version} ({base.origin('eks_version')})"
        )
        hint = f"Set karpenter.chart_version to {'.'.join(map(str, needed))} or later."
        yield Finding.error("conflicting-values", message, settings.position("chart_version"), hint)
