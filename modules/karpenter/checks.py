from collections.abc import Iterator

from osdc_config import Finding
from osdc_generators import RuleContext
from osdc_generators._internal import format_version
from osdc_generators.kit import DATED_FACTS, version_numbers

# `<name>-karpenter-instance-state-change` must fit EventBridge's 64 characters.
MAX_NAME = 32
# From this version on, Kubernetes lets a kubelet read only its own node's pods.
FIRST_TO_CONFINE_KUBELETS = (1, 32)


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
    """Check that Karpenter's chart can be pulled, and supports the Kubernetes version."""
    settings, base = ctx.cluster.karpenter, ctx.cluster.base
    version, position = settings.chart_version, settings.position("chart_version")
    if version.startswith("v"):
        message = f"karpenter.chart_version is '{version}', and the chart's registry has no tag with that 'v'"
        yield Finding.error("invalid-value", message, position, "Drop the 'v'.")
    release = DATED_FACTS.kubernetes.get(base.eks_version)
    needed = release.first_karpenter if release else (1, 0)
    if version_numbers(version) < needed:
        message = (
            f"Karpenter {version} ({settings.origin('chart_version')}) does not support "
            f"eks_version {base.eks_version} ({base.origin('eks_version')})"
        )
        hint = f"Set karpenter.chart_version to {format_version(needed)} or later."
        yield Finding.error("conflicting-values", message, position, hint)


def check_kubelets_are_confined(ctx: RuleContext) -> Iterator[Finding]:
    base = ctx.cluster.base
    is_old = version_numbers(base.eks_version) < FIRST_TO_CONFINE_KUBELETS
    if is_old and any(runner.owns_node for runner in ctx.blueprint.definitions.all_runners):
        message = f"with eks_version {base.eks_version}, root on a single-use node can read the spec of every pod"
        hint = f"Go up to {format_version(FIRST_TO_CONFINE_KUBELETS)} or later."
        yield Finding.warning("conflicting-values", message, base.position("eks_version"), hint)
