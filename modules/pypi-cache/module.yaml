description: A Python wheel cache that learns which wheels are worth building
after: [karpenter]
