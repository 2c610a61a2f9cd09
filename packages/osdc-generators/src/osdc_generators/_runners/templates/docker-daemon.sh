#!/bin/sh
# A privileged container sees the node's whole cgroup tree, and Docker would start containers at its top, outside
# every limit. Under the pod's cgroup they share the pod's limits, and end with it.
set -eu
own_cgroup=$(sed -n 's/^0:://p' /proc/self/cgroup)
# The folder of the wrapper around runc.
export PATH="/opt/osdc:$PATH"
exec dockerd-entrypoint.sh dockerd --cgroup-parent="${own_cgroup%/*}/docker" "$@"
