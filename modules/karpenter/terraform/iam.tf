data "aws_caller_identity" "current" {}

data "aws_partition" "current" {}

locals {
  account   = data.aws_caller_identity.current.account_id
  partition = data.aws_partition.current.partition
  ec2       = "arn:${local.partition}:ec2:${var.aws_region}"
  owner_tag = "kubernetes.io/cluster/${var.cluster_name}"

  service_accounts = { controller = ["karpenter:karpenter"] }

  created = [
    for kind in ["fleet", "instance", "volume", "network-interface", "launch-template", "spot-instances-request"] :
    "${local.ec2}:*:${kind}/*"
  ]

  owned = { for side in ["Request", "Resource"] : side => { "aws:${side}Tag/${local.owner_tag}" = "owned" } }
  owned_profile = {
    for side, tags in local.owned : side => merge(tags, { "aws:${side}Tag/topology.kubernetes.io/region" = var.aws_region })
  }
  has_node_class = { for side in keys(local.owned) : side => { "aws:${side}Tag/karpenter.k8s.aws/ec2nodeclass" = "*" } }

  # Spelt out, so that a plan can show the policy before the role exists.
  single_use_role_arns = var.single_use_nodes ? ["arn:${local.partition}:iam::${local.account}:role/${var.cluster_name}-single-use-node"] : []

  statements = [
    {
      Action = ["ec2:RunInstances", "ec2:CreateFleet"]
      Resource = concat(
        [for kind in ["image", "snapshot"] : "${local.ec2}::${kind}/*"],
        [for kind in ["security-group", "subnet", "capacity-reservation", "placement-group"] : "${local.ec2}:*:${kind}/*"],
      )
    },
    {
      Action    = ["ec2:RunInstances", "ec2:CreateFleet"]
      Resource  = "${local.ec2}:*:launch-template/*"
      Condition = { StringEquals = local.owned.Resource }
    },
    {
      Action    = ["ec2:RunInstances", "ec2:CreateFleet", "ec2:CreateLaunchTemplate"]
      Resource  = local.created
      Condition = { StringEquals = local.owned.Request }
    },
    {
      Action   = "ec2:CreateTags"
      Resource = local.created
      Condition = {
        StringEquals = merge(local.owned.Request, { "ec2:CreateAction" = ["RunInstances", "CreateFleet", "CreateLaunchTemplate"] })
      }
    },
    {
      Action    = "ec2:CreateTags"
      Resource  = "${local.ec2}:*:instance/*"
      Condition = { StringEquals = local.owned.Resource }
    },
    {
      Action    = ["ec2:TerminateInstances", "ec2:DeleteLaunchTemplate"]
      Resource  = ["${local.ec2}:*:instance/*", "${local.ec2}:*:launch-template/*"]
      Condition = { StringEquals = local.owned.Resource }
    },
    {
      Action = formatlist("ec2:Describe%s", [
        "AvailabilityZones", "CapacityReservations", "Images", "Instances", "InstanceStatus", "InstanceTypeOfferings",
        "InstanceTypes", "LaunchTemplates", "PlacementGroups", "SecurityGroups", "SpotPriceHistory", "Subnets",
      ])
      Resource  = "*"
      Condition = { StringEquals = { "aws:RequestedRegion" = var.aws_region } }
    },
    {
      Action   = "ssm:GetParameter"
      Resource = "arn:${local.partition}:ssm:${var.aws_region}::parameter/aws/service/*"
    },
    {
      Action   = "eks:DescribeCluster"
      Resource = "arn:${local.partition}:eks:${var.aws_region}:${local.account}:cluster/${var.cluster_name}"
    },
    {
      Action   = ["sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:GetQueueUrl", "sqs:ReceiveMessage"]
      Resource = aws_sqs_queue.interruptions.arn
    },
    {
      Action    = "iam:PassRole"
      Resource  = concat([local.base.node_instance_role_arn], local.single_use_role_arns)
      Condition = { StringEquals = { "iam:PassedToService" = ["ec2.amazonaws.com", "ec2.amazonaws.com.cn"] } }
    },
    # An account's first spot request creates this role.
    {
      Action    = "iam:CreateServiceLinkedRole"
      Resource  = "arn:${local.partition}:iam::${local.account}:role/aws-service-role/spot.amazonaws.com/*"
      Condition = { StringEquals = { "iam:AWSServiceName" = "spot.amazonaws.com" } }
    },
    {
      Action    = "iam:CreateInstanceProfile"
      Resource  = "*"
      Condition = { StringEquals = local.owned_profile.Request, StringLike = local.has_node_class.Request }
    },
    {
      Action   = "iam:TagInstanceProfile"
      Resource = "*"
      Condition = {
        StringEquals = merge(values(local.owned_profile)...)
        StringLike   = merge(values(local.has_node_class)...)
      }
    },
    {
      Action    = ["iam:AddRoleToInstanceProfile", "iam:RemoveRoleFromInstanceProfile", "iam:DeleteInstanceProfile"]
      Resource  = "*"
      Condition = { StringEquals = local.owned_profile.Resource, StringLike = local.has_node_class.Resource }
    },
    {
      Action   = ["iam:GetInstanceProfile", "iam:ListInstanceProfiles", "pricing:GetProducts"]
      Resource = "*"
    },
  ]
}

resource "aws_iam_policy" "controller" {
  name = "${var.cluster_name}-karpenter-controller"

  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [for statement in local.statements : merge(statement, { Effect = "Allow" })]
  })

  # An adopted policy has a description, and a new one would replace it.
  lifecycle {
    ignore_changes = [description]
  }
}

resource "aws_iam_role" "controller" {
  name                 = "${var.cluster_name}-karpenter-controller"
  permissions_boundary = var.permissions_boundary
  assume_role_policy   = local.trust_policies["controller"]
}

resource "aws_iam_role_policy_attachment" "controller" {
  role       = aws_iam_role.controller.name
  policy_arn = aws_iam_policy.controller.arn
}
