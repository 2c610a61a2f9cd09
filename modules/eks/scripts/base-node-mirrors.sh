#!/bin/bash
# Mirrors from the first image pull on. The registry-mirror-config DaemonSet takes over, so a failure only warns.
set -uo pipefail

# osdc-include: registry-mirrors

if address=$(imds ipv6) && systemctl is-active --quiet containerd; then
  configure_registry_mirrors "$address"
else
  echo "warning: registry mirrors are left to the DaemonSet" >&2
fi
