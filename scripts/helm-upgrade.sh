# shellcheck shell=bash
# Source this for two functions that take: RELEASE NAMESPACE CHART HELM_FLAGS...
_osdc="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/osdc.sh"

# Skips the upgrade if the chart renders what is installed.
helm_upgrade_if_changed() {
  "$_osdc" shim helm-upgrade -- "$@"
}

# For charts that render random values. Skips the upgrade if the arguments and their files are the same as last time.
helm_upgrade_by_input_hash() {
  "$_osdc" shim helm-upgrade --by-input-hash -- "$@"
}
