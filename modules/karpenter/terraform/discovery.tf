# EC2NodeClasses select subnets and security groups by this tag.
resource "aws_ec2_tag" "subnet" {
  for_each = toset(local.base.private_subnet_ids)

  resource_id = each.key
  key         = "karpenter.sh/discovery"
  value       = var.cluster_name
}

resource "aws_ec2_tag" "security_group" {
  resource_id = local.base.cluster_security_group_id
  key         = "karpenter.sh/discovery"
  value       = var.cluster_name
}
