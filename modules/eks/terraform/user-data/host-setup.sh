#!/bin/bash
set -euo pipefail
root=${OSDC_HOST_ROOT:-}

mkdir -p "$root/etc/sysctl.d" "$root/var/cache/ccache"
chmod 777 "$root/var/cache/ccache"
echo 'vm.max_map_count=262144' >"$root/etc/sysctl.d/99-osdc.conf"
sysctl -p "$root/etc/sysctl.d/99-osdc.conf"

# Conveniences only. Without strict=0, one package that AL2023 lacks would stop the rest.
dnf install --assumeyes --setopt=strict=0 htop iotop sysstat vim wget git ccache \
  || echo "warning: the debugging tools were not installed" >&2
