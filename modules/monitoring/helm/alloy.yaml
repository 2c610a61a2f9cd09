controller:
  type: deployment
  replicas: 2
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          app.kubernetes.io/instance: alloy
  volumes:
    extra:
      # The write-ahead log, which bridges an outage of Grafana Cloud.
      - name: storage
        emptyDir: {}

alloy:
  # The replicas share out the targets, and one of them uploads the alert rules.
  clustering:
    enabled: true
  mounts:
    extra:
      - {name: storage, mountPath: /tmp}
  extraEnv:
    - {name: GOMEMLIMIT, value: 7000MiB}
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {cpu: "4", memory: 8Gi}
  securityContext:
    runAsNonRoot: true
    runAsUser: 473
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities:
      drop: [ALL]
