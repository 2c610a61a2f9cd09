# Series multiply by scale sets and workflows, hence the longer interval. Past 5m they would go stale in between.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: arc-listeners
spec:
  namespaceSelector:
    matchNames: [arc-systems]
  selector:
    matchLabels:
      app.kubernetes.io/component: runner-scale-set-listener
  podMetricsEndpoints:
    - port: metrics
      interval: 3m
      metricRelabelings:
        - action: keep
          sourceLabels: [__name__]
          regex: gha_((assigned|running)_jobs|(completed|started)_jobs_total|job_(execution|startup)_duration_seconds_(sum|count)|capacity_.*)
        # The address changes with every restart, and would start all series afresh.
        - action: labeldrop
          regex: instance
