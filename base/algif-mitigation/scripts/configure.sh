#!/bin/bash
# Needed until every node runs AL2023 kernel 6.12.85 or later.
set -euo pipefail

# osdc-include: kernel-modules

block_kernel_modules disable-algif.conf algif_aead
state="${OSDC_HOST_ROOT:-}/var/lib/algif-mitigation"
mkdir -p "$state"
touch "$state/.configured"
