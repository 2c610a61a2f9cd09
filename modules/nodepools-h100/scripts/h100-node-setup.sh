#!/bin/bash
set -euo pipefail

# osdc-include: registry-mirrors
# osdc-include: performance-tuning

address=$(imds ipv6)
configure_registry_mirrors "$address"
tune_performance

# CUDA fabric handles need an IMEX channel, and /dev is empty again after every boot.
root=${OSDC_HOST_ROOT:-}
mkdir -p "$root/usr/local/sbin"
cat >"$root/usr/local/sbin/create-imex-channel" <<'SCRIPT'
#!/bin/bash
set -eu
root=${OSDC_HOST_ROOT:-}
channel="$root/dev/nvidia-caps-imex-channels/channel0"
major=$(awk '$2 == "nvidia-caps-imex-channels" { print $1 }' "$root/proc/devices")
mkdir -p "${channel%/*}"
[ -e "$channel" ] || mknod --mode=0666 "$channel" c "${major:?the NVIDIA driver offers no IMEX channels}" 0
SCRIPT
chmod +x "$root/usr/local/sbin/create-imex-channel"
cat >"$root/etc/systemd/system/imex-channel.service" <<'UNIT'
[Unit]
Description=Create the NVIDIA IMEX channel
After=nvidia-persistenced.service

[Service]
Type=oneshot
ExecStart=-/usr/local/sbin/create-imex-channel

[Install]
WantedBy=multi-user.target
UNIT
{ systemctl --root="$root/" enable imex-channel.service && "$root/usr/local/sbin/create-imex-channel"; } \
  || echo "warning: no IMEX channel; jobs that need fabric handles will fail" >&2
