rbac:
  create: false
service:
  enabled: false

controller:
  type: deployment
  # A second replica would send every event again.
  replicas: 1
  volumes:
    extra:
      - name: storage
        emptyDir: {sizeLimit: 1Gi}

alloy:
  mounts:
    extra:
      - {name: storage, mountPath: /tmp}
  extraEnv:
    - {name: GOGC, value: "200"}
    - {name: GOMEMLIMIT, value: 3500MiB}
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {cpu: "2", memory: 4Gi}
  securityContext:
    runAsNonRoot: true
    runAsUser: 473
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities:
      drop: [ALL]
