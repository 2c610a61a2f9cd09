apiVersion: actions.github.com/v1alpha1
kind: AutoscalingRunnerSet
metadata:
  name: {{ .Values.runnerScaleSetName | replace "_" "-" | quote }}
  labels:
    app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
spec: {{ omit .Values "containerMode" "controllerServiceAccount" | toJson }}
