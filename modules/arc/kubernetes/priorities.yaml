apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: arc-runner
value: 0
description: Runner agents
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: arc-workflow
value: 20
description: Job pods
