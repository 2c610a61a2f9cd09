#!/usr/bin/env bash
exec "$(dirname "$0")/osdc.sh" destroy-cluster "$@"
