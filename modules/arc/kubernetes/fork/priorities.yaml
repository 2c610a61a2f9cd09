# A runner (0) displaces its own placeholder, but not the one that holds room for its job (20).
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: placeholder-runner
value: -10
preemptionPolicy: Never
description: Holds room for a runner agent
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: placeholder-workflow
value: 10
preemptionPolicy: Never
description: Holds room for a job pod
