# Every other node is tainted too, so without this KEDA would stay Pending.
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists

prometheus:
  operator:
    enabled: true
