#!/bin/bash
# Labels the node with its zone, which is the name of its ENIConfig.
set -euo pipefail

request=(curl --fail --silent --connect-timeout 2 --max-time 5 --retry 4 --retry-delay 2 --retry-all-errors)
token=$("${request[@]}" -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' http://169.254.169.254/latest/api/token)
zone=$("${request[@]}" -H "X-aws-ec2-metadata-token: $token" http://169.254.169.254/latest/meta-data/placement/availability-zone)
if ! [[ $zone =~ ^[a-z]+(-[a-z]+)+-[0-9]+[a-z]$ ]]; then
  echo "'$zone' is not an availability zone" >&2
  exit 1
fi

folder="${OSDC_HOST_ROOT:-}/etc/eks/nodeadm.d"
mkdir -p "$folder"
cat >"$folder/50-eni-config-az.yaml" <<YAML
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    flags:
      - --node-labels=ipam.osdc.internal/eni-config=$zone
YAML
