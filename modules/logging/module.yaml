description: Node journals and Kubernetes events, sent to Grafana Cloud Loki
requires: []
