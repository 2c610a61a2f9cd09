# shellcheck shell=bash
# Source this to put the pinned kubectl, helm, tofu, kustomize and crane on PATH. A deploy has done so already.
if [[ -z ${OSDC_LEASE:-} ]] && _osdc_tools=$("$(dirname "${BASH_SOURCE[0]}")/osdc.sh" shim path); then
  export PATH="$_osdc_tools:$PATH"
fi
