#!/usr/bin/env bash
# As `aws eks update-kubeconfig`, under a lock: --name NAME --region REGION [--alias A] [--kubeconfig F] [--profile P]
exec "$(dirname "$0")/osdc.sh" shim update-kubeconfig "$@"
