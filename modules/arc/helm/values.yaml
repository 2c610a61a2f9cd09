# These name repositories and workflows, so they stay off port 8080, which single-use nodes reach for Harbor.
metrics:
  controllerManagerAddr: ":9080"
  listenerAddr: ":9080"
  listenerEndpoint: /metrics

flags:
  updateStrategy: immediate

securityContext:
  runAsNonRoot: true
  runAsUser: 1000

# Without matchLabelKeys, old pods count during a rollout and can deadlock it.
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: DoNotSchedule
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        app.kubernetes.io/name: gha-rs-controller
        app.kubernetes.io/instance: arc
