apiVersion: apps/v1
kind: Deployment
metadata:
  name: keda-operator
spec:
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: keda-operator
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels: *labels
    spec:
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: stand-in
          image: stand-in.invalid/keda
          resources: {{ toJson dict }}
