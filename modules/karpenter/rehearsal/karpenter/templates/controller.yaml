apiVersion: apps/v1
kind: Deployment
metadata:
  name: karpenter
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: karpenter
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels: *labels
    spec:
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: stand-in
          image: stand-in.invalid/karpenter
          resources: {{ toJson .Values.controller.resources }}
