# shellcheck shell=bash
# Source this to write audit records. SCOPE is cmd or module. Neither function ever fails.
_osdc="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/osdc.sh"

# SCOPE ID RECORD. Prints the time to hand to deploy_log_finish.
deploy_log_start() {
  date +%s
  "$_osdc" shim audit-start -- "$@" >&2 || true
}

# SCOPE ID RECORD STARTED [STATUS]
deploy_log_finish() {
  "$_osdc" shim audit-finish -- "${@:1:4}" "${5:-completed}" >&2 || true
}
