apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: karpenter
spec:
  namespaceSelector:
    matchNames: [karpenter]
  selector:
    matchLabels:
      app.kubernetes.io/name: karpenter
  endpoints:
    - port: http-metrics
      interval: 60s
      metricRelabelings:
        - action: keep
          sourceLabels: [__name__]
          regex: karpenter_(nodeclaims_created_total|nodes_(created_total|terminated_total|allocatable)|nodepools_(usage|limit)|interruption_received_messages_total)
