description: Remote image builders for amd64 and arm64, behind HAProxy
requires: [karpenter]
after: [keda]
