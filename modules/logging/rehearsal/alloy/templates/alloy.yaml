{{- $controller := .Values.controller }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Values.fullnameOverride }}
---
apiVersion: apps/v1
kind: {{ eq $controller.type "daemonset" | ternary "DaemonSet" "Deployment" }}
metadata:
  name: {{ .Values.fullnameOverride }}
spec:
  {{- with $controller.replicas }}
  replicas: {{ . }}
  {{- end }}
  {{- with $controller.updateStrategy }}
  updateStrategy: {{ toJson . }}
  {{- end }}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: alloy
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels: *labels
      annotations: {{ toJson $controller.podAnnotations }}
    spec:
      serviceAccountName: {{ .Values.fullnameOverride }}
      nodeSelector: {{ toJson $controller.nodeSelector }}
      tolerations: {{ toJson $controller.tolerations }}
      volumes: {{ toJson $controller.volumes.extra }}
      containers:
        - name: stand-in
          image: stand-in.invalid/alloy
          env: {{ toJson .Values.alloy.extraEnv }}
          resources: {{ toJson .Values.alloy.resources }}
          securityContext: {{ toJson .Values.alloy.securityContext }}
          volumeMounts: {{ toJson .Values.alloy.mounts.extra }}
