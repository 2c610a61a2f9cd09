metrics:
  controllerManagerAddr: ":8080"
  listenerAddr: ":8080"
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
