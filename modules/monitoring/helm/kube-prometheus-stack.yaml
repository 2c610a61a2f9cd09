# Alloy scrapes, and Grafana Cloud stores and alerts.
prometheus: {enabled: false}
alertmanager: {enabled: false}
grafana: {enabled: false}

# Alloy would upload these rules too, and most read metrics that we do not keep.
defaultRules: {create: false}

# Every monitor is in monitors/. The kubelet has none: the operator would list the nodes' IPv4 addresses, which Alloy
# cannot reach.
kubeApiServer: {enabled: false}
kubelet: {enabled: false}
coreDns: {enabled: false}
kubeProxy: {enabled: false}
kubeControllerManager: {enabled: false}
kubeScheduler: {enabled: false}
kubeEtcd: {enabled: false}

prometheusOperator:
  kubeletService: {enabled: false}
  serviceMonitor: {selfMonitor: false}

prometheus-node-exporter:
  prometheus:
    monitor: {enabled: false}
  service:
    # Binds the node's own address.
    listenOnAllInterfaces: false
  tolerations:
    - operator: Exists
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 50
  resources:
    requests: {cpu: 15m, memory: 32Mi}
  # Only memory and conntrack figures are kept, and other collectors are slow on a node with many pods.
  extraArgs:
    - --collector.disable-defaults
    - --collector.meminfo
    - --collector.conntrack

kube-state-metrics:
  # It names every pod, so it stays off port 8080, which single-use nodes reach for Harbor.
  service: {port: 9080}
  prometheus:
    monitor: {enabled: false}
  collectors:
    - cronjobs
    - daemonsets
    - deployments
    - horizontalpodautoscalers
    - jobs
    - leases
    - namespaces
    - nodes
    - persistentvolumes
    - pods
    - roles
    - statefulsets
  # It matches anywhere in a name unless anchored, and splits at commas.
  metricAllowlist:
    - ^kube_(namespace|node|statefulset|persistentvolume|horizontalpodautoscaler|job)_
    - ^kube_cronjob_(next_schedule|status_last_schedule|status_last_successful)_time$
    - ^kube_daemonset_status_(desired_number_scheduled|number_ready|number_available|number_unavailable)$
    - ^kube_deployment_(spec_replicas|status_condition|status_replicas_(ready|available|unavailable))$
    - ^kube_lease_renew_time$
    - ^kube_pod_(info|status_reason)$
    - ^kube_pod_container_status_(terminated_reason|last_terminated_(reason|exitcode)|restarts_total)$
    - ^kube_role_info$
