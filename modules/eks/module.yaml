description: The VPC, the EKS cluster, its base nodes and Harbor's storage
base: true
