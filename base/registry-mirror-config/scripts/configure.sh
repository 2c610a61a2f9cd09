#!/bin/bash
set -euo pipefail

# osdc-include: registry-mirrors

configure_registry_mirrors "$HOST_IP"
