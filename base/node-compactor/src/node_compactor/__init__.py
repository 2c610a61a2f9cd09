"""Taints surplus nodes, so that they empty by themselves and Karpenter removes them."""
