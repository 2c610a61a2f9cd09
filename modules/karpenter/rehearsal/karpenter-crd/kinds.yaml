kinds:
  - {apiVersion: karpenter.sh/v1, kind: NodePool, plural: nodepools, scope: Cluster}
  - {apiVersion: karpenter.sh/v1, kind: NodeClaim, plural: nodeclaims, scope: Cluster}
  - {apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, plural: ec2nodeclasses, scope: Cluster}
