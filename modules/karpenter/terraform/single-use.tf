# The role of the nodes of `isolation: node`. A job may be root there, so it has only what a node needs to boot.

variable "single_use_nodes" {
  description = "Whether any runner has isolation: node."
  type        = bool
  default     = false
}

variable "single_use_repositories" {
  description = "The ARNs of the ECR repositories that those runners' pods come from."
  type        = list(string)
  default     = []
}

locals {
  pull = ["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"]

  single_use_statements = [
    # nodeadm asks for the node's name, and for how many pods its type holds.
    {
      Action    = ["ec2:DescribeInstances", "ec2:DescribeInstanceTypes"]
      Resource  = "*"
      Condition = { StringEquals = { "aws:RequestedRegion" = var.aws_region } }
    },
    {
      Action   = "ecr:GetAuthorizationToken"
      Resource = "*"
    },
    # The add-ons' images, which are in an account of AWS's that differs by region.
    {
      Action    = local.pull
      Resource  = formatlist("arn:${local.partition}:ecr:${var.aws_region}:*:repository/%s", ["amazon/*", "eks/*"])
      Condition = { StringNotEquals = { "aws:ResourceAccount" = local.account } }
    },
  ]
}

resource "aws_iam_role" "single_use" {
  count = var.single_use_nodes ? 1 : 0

  name                 = "${var.cluster_name}-single-use-node"
  permissions_boundary = var.permissions_boundary

  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "single_use" {
  count = length(aws_iam_role.single_use)

  name = "boot"
  role = aws_iam_role.single_use[0].id

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [for statement in local.single_use_statements : merge(statement, { Effect = "Allow" })],
      [for arn in var.single_use_repositories : { Effect = "Allow", Action = local.pull, Resource = arn }],
    )
  })
}

resource "aws_eks_access_entry" "single_use" {
  count = length(aws_iam_role.single_use)

  cluster_name  = var.cluster_name
  principal_arn = aws_iam_role.single_use[0].arn
  type          = "EC2_LINUX"
}
