extends: karpenter
