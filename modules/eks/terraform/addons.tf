locals {
  pinned_addons = {
    "1.35" = {
      vpc-cni    = "v1.21.1-eksbuild.3"
      coredns    = "v1.13.2-eksbuild.1"
      kube-proxy = "v1.35.0-eksbuild.2"
    }
  }

  cni_variables = {
    ipv6 = {
      WARM_PREFIX_TARGET = "1"
      # GitHub has no IPv6 address.
      ENABLE_V4_EGRESS = "true"
    }
    # Addresses are scarce, so a node takes a further block of 16 only when it has fewer than four to spare.
    ipv4 = {
      MINIMUM_IP_TARGET = "16"
      WARM_IP_TARGET    = "4"
    }
  }

  # A job may be root on a single-use node, and the CNI's token reads every pod. So those nodes have a network of
  # their own. An affinity replaces the add-on's, whose terms are the first three.
  cni_nodes = [
    { key = "kubernetes.io/os", operator = "In", values = ["linux"] },
    { key = "kubernetes.io/arch", operator = "In", values = ["amd64", "arm64"] },
    { key = "eks.amazonaws.com/compute-type", operator = "NotIn", values = ["fargate", "hybrid", "auto"] },
    { key = "osdc.io/single-use", operator = "NotIn", values = ["true"] },
  ]

  addon_versions = merge(
    { for name, addon in data.aws_eks_addon_version.default : name => addon.version },
    lookup(local.pinned_addons, var.eks_version, {}),
    { for pair in compact(split(",", var.addon_versions)) : split(":", pair)[0] => split(":", pair)[1] },
  )
}

# Whatever is not pinned follows AWS's default for the cluster's version.
data "aws_eks_addon_version" "default" {
  for_each = toset(["vpc-cni", "coredns", "kube-proxy", "aws-ebs-csi-driver"])

  addon_name         = each.key
  kubernetes_version = var.eks_version
}

resource "aws_eks_addon" "vpc_cni" {
  cluster_name                = aws_eks_cluster.this.name
  addon_name                  = "vpc-cni"
  addon_version               = local.addon_versions["vpc-cni"]
  resolve_conflicts_on_create = "OVERWRITE"
  resolve_conflicts_on_update = "PRESERVE"

  # The add-on's schema refuses ENABLE_IPv6 and ENABLE_IPv4; it takes them from the cluster.
  configuration_values = jsonencode({
    enableNetworkPolicy = tostring(var.enable_network_policy)
    affinity = {
      nodeAffinity = {
        requiredDuringSchedulingIgnoredDuringExecution = { nodeSelectorTerms = [{ matchExpressions = local.cni_nodes }] }
      }
    }
    env = merge(
      { ENABLE_PREFIX_DELEGATION = "true" },
      local.cni_variables[var.ip_family],
      length(var.tags) > 0 ? { ADDITIONAL_ENI_TAGS = jsonencode(var.tags) } : {},
    )
  })
}

resource "aws_eks_addon" "kube_proxy" {
  cluster_name                = aws_eks_cluster.this.name
  addon_name                  = "kube-proxy"
  addon_version               = local.addon_versions["kube-proxy"]
  resolve_conflicts_on_create = "OVERWRITE"
  resolve_conflicts_on_update = "PRESERVE"
}

resource "aws_eks_addon" "coredns" {
  cluster_name                = aws_eks_cluster.this.name
  addon_name                  = "coredns"
  addon_version               = local.addon_versions["coredns"]
  resolve_conflicts_on_create = "OVERWRITE"
  resolve_conflicts_on_update = "PRESERVE"

  configuration_values = jsonencode({
    replicaCount        = var.coredns_replicas
    autoScaling         = { enabled = false }
    podDisruptionBudget = { maxUnavailable = 1 }
    tolerations         = [{ key = "CriticalAddonsOnly", operator = "Equal", value = "true", effect = "NoSchedule" }]
    topologySpreadConstraints = [
      {
        maxSkew           = 2
        topologyKey       = "topology.kubernetes.io/zone"
        whenUnsatisfiable = "DoNotSchedule"
        labelSelector     = { matchLabels = { k8s-app = "kube-dns" } }
      },
      {
        maxSkew           = 1
        topologyKey       = "kubernetes.io/hostname"
        whenUnsatisfiable = "ScheduleAnyway"
        labelSelector     = { matchLabels = { k8s-app = "kube-dns" } }
      },
    ]
  })

  # Add-ons that are Deployments become active only once there are nodes.
  depends_on = [aws_eks_node_group.base]
}

resource "aws_eks_addon" "ebs_csi" {
  cluster_name                = aws_eks_cluster.this.name
  addon_name                  = "aws-ebs-csi-driver"
  addon_version               = local.addon_versions["aws-ebs-csi-driver"]
  service_account_role_arn    = aws_iam_role.ebs_csi.arn
  resolve_conflicts_on_create = "OVERWRITE"
  resolve_conflicts_on_update = "PRESERVE"

  configuration_values = length(var.tags) > 0 ? jsonencode({ controller = { extraVolumeTags = var.tags } }) : null

  depends_on = [aws_eks_node_group.base, aws_iam_role_policy_attachment.ebs_csi]
}
