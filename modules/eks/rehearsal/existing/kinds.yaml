# The VPC CNI add-on defines it.
kinds:
  - {apiVersion: crd.k8s.amazonaws.com/v1alpha1, kind: ENIConfig, plural: eniconfigs, scope: Cluster}
