#!/usr/bin/env bash
# A release runner compiles a wheel for its own architecture.
set -euo pipefail

cd "$(mktemp -d)"
python3 -m pip wheel --no-cache-dir --no-deps --no-binary markupsafe markupsafe
python3 -m pip install --no-index --target site ./*"$(uname -m)".whl
PYTHONPATH=site python3 -c 'import markupsafe._speedups'
