kinds:
  - {apiVersion: actions.github.com/v1alpha1, kind: AutoscalingRunnerSet, plural: autoscalingrunnersets, scope: Namespaced}
  - {apiVersion: actions.github.com/v1alpha1, kind: AutoscalingListener, plural: autoscalinglisteners, scope: Namespaced}
  - {apiVersion: actions.github.com/v1alpha1, kind: EphemeralRunnerSet, plural: ephemeralrunnersets, scope: Namespaced}
  - {apiVersion: actions.github.com/v1alpha1, kind: EphemeralRunner, plural: ephemeralrunners, scope: Namespaced}
