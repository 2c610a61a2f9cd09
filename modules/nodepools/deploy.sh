#!/usr/bin/env bash
# For a delegate module, which sets NODEPOOLS_MODULE_NAME and NODEPOOLS_DEFS_DIR and runs this with its arguments.
# This module's own steps are in module.py.
exec "$(dirname "$0")/../../scripts/osdc.sh" shim delegate -- nodepools "${1:?usage: deploy.sh ID CLUSTER_NAME REGION}"
