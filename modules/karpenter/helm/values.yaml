serviceAccount:
  name: karpenter

settings:
  # Fewer, larger launches. Never set these in controller.env too: duplicate variables break upgrades.
  batchMaxDuration: 45s
  batchIdleDuration: 45s
  # The measured overhead is 1.7 to 5.3%. At the default 0.075, whole-node runners get no node.
  vmMemoryOverheadPercent: 0.06
  featureGates:
    spotToSpotConsolidation: true

controller:
  env:
    # Selects the global STS endpoint.
    - name: AWS_STS_REGIONAL_ENDPOINTS
      value: legacy
  metrics:
    port: 8000
  healthProbe:
    port: 8081
  # No limits: memory grows with the fleet, and an OOM kill would stop scaling at the peak.
  resources:
    requests:
      cpu: 500m
      memory: 1Gi

tolerations:
  - key: CriticalAddonsOnly
    operator: Equal
    value: "true"
    effect: NoSchedule

affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
            - key: role
              operator: In
              values: [base-infrastructure]
