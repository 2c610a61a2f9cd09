kinds:
  - {apiVersion: monitoring.coreos.com/v1, kind: PodMonitor, plural: podmonitors, scope: Namespaced}
  - {apiVersion: monitoring.coreos.com/v1, kind: PrometheusRule, plural: prometheusrules, scope: Namespaced}
  - {apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, plural: servicemonitors, scope: Namespaced}
