from collections.abc import Iterator

from osdc_config import BASE_SLOT, Finding
from osdc_generators import Chart, Context, HelmRelease, Objects, Step, kube

REPOSITORY = "oci://public.ecr.aws/karpenter"
# `<name>-karpenter-instance-state-change` must fit EventBridge's 64 characters.
MAX_NAME = 32


def check(ctx: Context) -> Iterator[Finding]:
    cluster, settings = ctx.cluster, ctx.cluster.karpenter
    if settings.pdb_enabled and settings.pdb_min_available >= settings.replicas:
        message = (
            f"karpenter.pdb_min_available ({settings.pdb_min_available}) is not below replicas ({settings.replicas}), "
            "so no node that hosts Karpenter could be drained"
        )
        hint = "Lower it, raise replicas, or set pdb_enabled: false."
        yield Finding.error("budget-blocks-drains", message, settings.position("pdb_min_available"), hint)
    if settings.replicas > cluster.base.base_node_count:
        message = f"{settings.replicas} Karpenter replicas need a base node each, of {cluster.base.base_node_count}"
        yield Finding.error("invalid-value", message, settings.position("replicas"), "Raise base_node_count.")
    if len(cluster.cluster_name) > MAX_NAME:
        message = f"cluster_name has {len(cluster.cluster_name)} characters; event rule names leave room for {MAX_NAME}"
        yield Finding.error("name-too-long", message, cluster.position("cluster_name"))


def steps(ctx: Context) -> Iterator[Step]:
    settings = ctx.cluster.karpenter
    yield ctx.terraform_on_base()
    yield Objects([kube.manifest("v1", "Namespace", "karpenter")])
    # Helm never upgrades the CRDs bundled in a chart, so they have a release of their own.
    yield HelmRelease(
        "karpenter-crd", "karpenter", Chart(REPOSITORY, "karpenter-crd", settings.chart_version), adopt=True
    )
    # The chart always has a budget, and reads only maxUnavailable.
    unavailable = settings.replicas - settings.pdb_min_available if settings.pdb_enabled else "100%"
    values = {
        "replicas": settings.replicas,
        "logLevel": settings.log_level,
        "podDisruptionBudget": {"maxUnavailable": unavailable},
        "serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": ctx.output("role_arn")}},
        "settings": {
            "clusterName": ctx.cluster.cluster_name,
            "clusterEndpoint": ctx.output("cluster_endpoint", slot=BASE_SLOT),
            "interruptionQueue": ctx.output("queue_name"),
        },
    }
    chart = Chart(REPOSITORY, "karpenter", settings.chart_version)
    yield HelmRelease("karpenter", "karpenter", chart, ctx.values(values), timeout_seconds=600)
