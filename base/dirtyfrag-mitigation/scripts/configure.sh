#!/bin/bash
# Needed until every node runs AL2023 kernel 6.1.170, 6.12.83 or later.
set -euo pipefail

# osdc-include: kernel-modules

block_kernel_modules disable-dirtyfrag.conf esp4 esp6 rxrpc
state="${OSDC_HOST_ROOT:-}/var/lib/dirtyfrag-mitigation"
if [ ! -e "$state/.configured" ]; then
  # Pages that were tampered with before the block go; doing so again would only slow running jobs.
  echo 3 >"${OSDC_HOST_ROOT:-}/proc/sys/vm/drop_caches"
  mkdir -p "$state"
  touch "$state/.configured"
fi
