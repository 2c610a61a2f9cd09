#!/usr/bin/env bash
# The job has the machine, processors and memory of its definition.
set -euo pipefail
cgroup=${CGROUP:-/sys/fs/cgroup}
status=0

expect() {
  echo "$1: $2, expected $3"
  [[ $2 == "$3" ]] || status=1
}

# A privileged container sees the whole hierarchy, and any other only its own group.
[[ -f $cgroup/cpu.max ]] || cgroup+=$(sed -n 's/^0:://p' /proc/self/cgroup)
read -r quota period <"$cgroup/cpu.max"
# With cores of its own, a container has no quota.
if [[ $quota == max ]]; then usable=$(nproc); else usable=$((quota / period)); fi
page=$(getconf PAGESIZE)

expect machine "$(uname -m)" "$MACHINE"
expect processors "$usable" "$CPUS"
expect memory "$(<"$cgroup/memory.max")" "$((MEMORY_BYTES - MEMORY_BYTES % page))"
expect "$MEMORY_VARIABLE" "${!MEMORY_VARIABLE:-unset}" "$MEMORY_BYTES"
if [[ -n ${CPU_FLAG:-} ]]; then
  expect "CPU flag" "$(grep -m1 -ow -- "$CPU_FLAG" /proc/cpuinfo || echo absent)" "$CPU_FLAG"
fi
exit "$status"
