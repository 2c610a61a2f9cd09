description: A second kube-scheduler that fills nodes instead of spreading pods
requires: []
