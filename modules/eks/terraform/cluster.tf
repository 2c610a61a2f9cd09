locals {
  admin_roles = toset(compact(split(",", var.cluster_admin_role_names)))
  caller_role = try(regex(":assumed-role/([^/]+)/", data.aws_caller_identity.current.arn)[0], "")
}

resource "aws_kms_key" "secrets" {
  description             = "Kubernetes secrets of ${var.cluster_name}"
  enable_key_rotation     = true
  deletion_window_in_days = 30
}

resource "aws_kms_alias" "secrets" {
  name          = "alias/${var.cluster_name}-eks-secrets"
  target_key_id = aws_kms_key.secrets.key_id
}

resource "aws_eks_cluster" "this" {
  name                      = var.cluster_name
  version                   = var.eks_version
  role_arn                  = aws_iam_role.cluster.arn
  enabled_cluster_log_types = ["api", "audit", "authenticator", "controllerManager", "scheduler"]

  vpc_config {
    subnet_ids              = aws_subnet.private[*].id
    endpoint_private_access = true
    endpoint_public_access  = true
    public_access_cidrs     = split(",", var.public_access_cidrs)
  }

  kubernetes_network_config {
    ip_family = "ipv6"
  }

  access_config {
    authentication_mode = var.authentication_mode
    # The creator always gets admin. If it is a listed role, a second entry for it would be refused.
    bootstrap_cluster_creator_admin_permissions = !contains([for role in local.admin_roles : basename(role)], local.caller_role)
  }

  encryption_config {
    resources = ["secrets"]

    provider {
      key_arn = aws_kms_key.secrets.arn
    }
  }

  lifecycle {
    # It counts only at creation, and a different caller must not replace the cluster.
    ignore_changes = [access_config[0].bootstrap_cluster_creator_admin_permissions]
  }

  depends_on = [aws_iam_role_policy_attachment.cluster]
}

# IAM verifies EKS issuers against its own trust store, so no thumbprint is needed.
resource "aws_iam_openid_connect_provider" "this" {
  url            = aws_eks_cluster.this.identity[0].oidc[0].issuer
  client_id_list = ["sts.amazonaws.com"]
}

resource "aws_eks_access_entry" "admin" {
  for_each = local.admin_roles

  cluster_name  = aws_eks_cluster.this.name
  principal_arn = "arn:${local.partition}:iam::${data.aws_caller_identity.current.account_id}:role/${each.key}"
  type          = "STANDARD"
}

resource "aws_eks_access_policy_association" "admin" {
  for_each = aws_eks_access_entry.admin

  cluster_name  = each.value.cluster_name
  principal_arn = each.value.principal_arn
  policy_arn    = "arn:${local.partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"

  access_scope {
    type = "cluster"
  }
}
