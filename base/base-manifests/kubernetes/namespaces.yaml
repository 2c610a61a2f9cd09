apiVersion: v1
kind: Namespace
metadata:
  name: osdc-system
  labels:
    app.kubernetes.io/managed-by: osdc
---
apiVersion: v1
kind: Namespace
metadata:
  name: harbor-system
