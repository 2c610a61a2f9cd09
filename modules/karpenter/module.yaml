description: The Karpenter controller, its IAM role and its interruption queue
requires: []
