# shellcheck shell=bash
# Source this for the region of the state bucket and the lock table. A deploy has set it to the cluster's state.region.
export STATE_REGION="${STATE_REGION:-us-west-2}"
