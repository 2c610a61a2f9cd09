{{- $ports := dict "kube-state-metrics" "http" "prometheus-node-exporter" "http-metrics" "operator" "https" }}
{{- range $name, $port := $ports }}
{{- $values := eq $name "operator" | ternary "prometheusOperator" $name | get $.Values }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels: &labels
    app.kubernetes.io/name: {{ $name }}
spec:
  selector: *labels
  ports:
    - {name: {{ $port }}, port: 8080}
---
apiVersion: apps/v1
kind: {{ eq $name "prometheus-node-exporter" | ternary "DaemonSet" "Deployment" }}
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
spec:
  {{- with $values.updateStrategy }}
  updateStrategy: {{ toJson . }}
  {{- end }}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: {{ $name }}
  template:
    metadata:
      labels: *labels
    spec:
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      containers:
        - name: stand-in
          image: stand-in.invalid/{{ $name }}
          resources: {{ toJson (default dict $values.resources) }}
{{- end }}
