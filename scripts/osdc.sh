#!/usr/bin/env bash
# Runs osdc for the other files here. A deploy puts its own on PATH; by hand, a virtual environment may have it.
set -euo pipefail
PATH="$PATH:${OSDC_ROOT:-$PWD}/.venv/bin:$(dirname "${BASH_SOURCE[0]}")/../.venv/bin"
exec osdc "$@"
