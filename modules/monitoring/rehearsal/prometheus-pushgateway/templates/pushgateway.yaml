apiVersion: v1
kind: Service
metadata:
  name: prometheus-pushgateway
  labels: &labels
    app.kubernetes.io/name: prometheus-pushgateway
spec:
  selector: *labels
  ports:
    - {name: http, port: 9091}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: prometheus-pushgateway
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: prometheus-pushgateway
  template:
    metadata:
      labels: *labels
    spec:
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: stand-in
          image: stand-in.invalid/pushgateway
          resources: {{ toJson .Values.resources }}
