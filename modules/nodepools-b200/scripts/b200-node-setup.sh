#!/bin/bash
set -euo pipefail

# osdc-include: registry-mirrors
# osdc-include: performance-tuning

address=$(imds ipv6)
configure_registry_mirrors "$address"
tune_performance
