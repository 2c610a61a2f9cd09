import re
from collections.abc import Iterator

from osdc_config._internal import BASE_SLOT
from osdc_generators import Chart, Context, HelmRelease, Objects, Step, kube
from osdc_generators.kit import DATED_FACTS

from .security_groups import security_groups

REPOSITORY = "oci://public.ecr.aws/karpenter"
ECR_IMAGE = re.compile(r"(\d{12})\.dkr[.-]ecr(?:-fips)?\.([a-z0-9-]+)\.[a-z.]+/([a-z0-9._/-]+)")


def steps(ctx: Context) -> Iterator[Step]:
    settings = ctx.cluster.karpenter
    single_use = single_use_role(ctx) | kube.present({"single_use_groups": security_groups(ctx) or None})
    yield ctx.terraform_on_base(tag_subnets=ctx.cluster.base.vpc_id is None, **single_use)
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


def single_use_role(ctx: Context) -> dict[str, object]:
    """Return the variables that make the role of single-use nodes, if a runner has `isolation: node`."""
    cluster, runners = ctx.cluster, [runner for runner in ctx.blueprint.definitions.all_runners if runner.owns_node]
    if not runners:
        return {}
    images = [cluster.arc.runner_image_repository, cluster.arc_runners.docker_image]
    images += [image for runner in runners for image in (runner.image, runner.tools_image) if image]
    partition, repositories = DATED_FACTS.partition_of(cluster.region), set()
    for match in filter(None, map(ECR_IMAGE.match, images)):
        account, region, name = match.groups()
        repositories.add(f"arn:{partition}:ecr:{region}:{account}:repository/{name}")
    return {"single_use_nodes": True, "single_use_repositories": sorted(repositories)}
