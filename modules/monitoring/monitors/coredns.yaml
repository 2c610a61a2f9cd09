apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: coredns
spec:
  namespaceSelector:
    matchNames: [kube-system]
  selector:
    matchLabels:
      k8s-app: kube-dns
  podMetricsEndpoints:
    - port: metrics
      interval: 60s
      metricRelabelings:
        - action: drop
          sourceLabels: [__name__]
          regex: coredns_.*request_duration_seconds_bucket
