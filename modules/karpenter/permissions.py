"""What a deployer needs in AWS for this module. The base's permissions cover the discovery tags and making groups."""

from collections.abc import Iterator

from osdc_generators import Permission, PermissionContext


def permissions(ctx: PermissionContext) -> Iterator[Permission]:
    name = f"{ctx.cluster.cluster_name}-karpenter"
    yield from ctx.roles(f"{name}-controller")
    # Whether or not a runner needs it yet, so that adding one asks for no new right.
    single_use = f"{ctx.cluster.cluster_name}-single-use-node"
    yield from ctx.roles(single_use)
    yield Permission("iam", "PassRole", [ctx.arn("iam", f"role/{single_use}")])
    groups = [ctx.arn("ec2", "security-group/*")]
    yield Permission("ec2", "AuthorizeSecurityGroupEgress", groups, ctx.if_ours)
    made_by_eks = {"StringEquals": {f"aws:ResourceTag/kubernetes.io/cluster/{ctx.cluster.cluster_name}": "owned"}}
    yield Permission("ec2", "AuthorizeSecurityGroupIngress RevokeSecurityGroupIngress", groups, made_by_eks)
    yield ctx.managed_policy(f"{name}-controller")
    actions = (
        "GetQueueUrl GetQueueAttributes ListQueueTags CreateQueue SetQueueAttributes TagQueue UntagQueue DeleteQueue"
    )
    yield Permission("sqs", actions, [ctx.arn("sqs", name)])
    yield Permission("events", "ListRules", ["*"], ctx.in_region)
    actions = (
        "DescribeRule ListTargetsByRule ListTagsForResource PutRule PutTargets TagResource UntagResource "
        "RemoveTargets DeleteRule"
    )
    yield Permission("events", actions, [ctx.arn("events", f"rule/{name}-*")])
