description: Karpenter capacity for runner agents and jobs
requires: [karpenter]
