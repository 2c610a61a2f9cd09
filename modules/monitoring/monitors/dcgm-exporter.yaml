apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: dcgm-exporter
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: dcgm-exporter
  endpoints:
    - port: metrics
      interval: 60s
      metricRelabelings:
        - action: labeldrop
          regex: UUID|modelName|DCGM_FI_DRIVER_VERSION|pci_bus_id
