apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: harbor
spec:
  namespaceSelector:
    matchNames: [harbor-system]
  selector:
    matchLabels:
      app: harbor
  endpoints:
    - port: http-metrics
      interval: 60s
