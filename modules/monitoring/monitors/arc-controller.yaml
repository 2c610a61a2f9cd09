# The stock chart has no Service.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: arc-controller
spec:
  namespaceSelector:
    matchNames: [arc-systems]
  selector:
    matchLabels:
      app.kubernetes.io/name: gha-rs-controller
  podMetricsEndpoints:
    - port: metrics
      interval: 60s
      metricRelabelings:
        - action: keep
          sourceLabels: [__name__]
          regex: gha_controller_.*|controller_runtime_reconcile_errors_total
