description: Metrics and alert rules, sent to Grafana Cloud Mimir
requires: []
