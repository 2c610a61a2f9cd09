apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-gha-rs-controller
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: gha-rs-controller
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels: *labels
    spec:
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: stand-in
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
          resources: {{ toJson .Values.resources }}
