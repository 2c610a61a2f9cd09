from collections.abc import Iterator

from osdc_config import BASE_SLOT, Finding, format_value, is_bucket_name
from osdc_generators import Context, Step, TerraformRoot, read_node_script

# `<name>-ebs-csi-driver-role` must fit IAM's 64 characters.
MAX_NAME = 44


def check(ctx: Context) -> Iterator[Finding]:
    cluster = ctx.cluster
    position = cluster.base.position("base_node_instance_type")
    if ctx.instances.require(cluster.base.base_node_instance_type, position).arch != "amd64":
        yield Finding.error("arch-mismatch", "base nodes must be amd64, like their AMI and Harbor's images", position)
    if len(cluster.cluster_name) > MAX_NAME:
        message = f"cluster_name has {len(cluster.cluster_name)} characters; IAM role names leave room for {MAX_NAME}"
        yield Finding.error("name-too-long", message, cluster.position("cluster_name"))
    harbor_bucket = cluster.harbor.bucket_name or f"{cluster.cluster_name}-harbor-registry"
    for bucket, key in ((cluster.bucket, "state_bucket"), (harbor_bucket, "harbor.bucket_name")):
        if not is_bucket_name(bucket):
            yield Finding.error(
                "invalid-value", f"'{bucket}' is no valid bucket name", cluster.position(), f"Set {key}."
            )
    if len(cluster.base.availability_zones) == 1:
        message = "EKS needs two or three availability zones"
        yield Finding.error("invalid-value", message, cluster.base.position("availability_zones"))


def steps(ctx: Context) -> Iterator[Step]:
    variables = {name: format_value(value) for name, value in ctx.cluster.base_variables().items()}
    variables["registry_mirror_script"] = read_node_script(ctx.path("scripts/base-node-mirrors.sh"))
    yield TerraformRoot(ctx.path("terraform"), BASE_SLOT, variables, reads=())
