kinds:
  - {apiVersion: keda.sh/v1alpha1, kind: ScaledObject, plural: scaledobjects, scope: Namespaced}
  - {apiVersion: keda.sh/v1alpha1, kind: TriggerAuthentication, plural: triggerauthentications, scope: Namespaced}
