#!/usr/bin/env bash
# pip and uv both install a package: as the job pod is configured, from one of the caches, or directly.
set -euo pipefail

if [[ -n ${DIRECT:-} ]]; then
  unset "${!PIP_@}" "${!UV_@}"
elif [[ -n ${CACHE:-} ]]; then
  export {PIP_INDEX_URL,UV_DEFAULT_INDEX}="http://$CACHE/simple/"
  export {PIP_EXTRA_INDEX_URL,UV_INDEX}="http://$CACHE/whl/$SLUG/"
  export {PIP_TRUSTED_HOST,UV_INSECURE_HOST}="$CACHE"
else
  : "${PIP_INDEX_URL:?the job pod names no cache}" "${UV_DEFAULT_INDEX:?the job pod names no cache}"
fi

cd "$(mktemp -d)"
python3 -m venv by-pip
by-pip/bin/pip install --no-cache-dir uv "$PACKAGE"
by-pip/bin/uv venv --python by-pip/bin/python by-uv
by-pip/bin/uv pip install --no-cache --python by-uv/bin/python "$PACKAGE"
for environment in by-pip by-uv; do
  "$environment/bin/python" -c 'import os; print(__import__(os.environ["PACKAGE"]).__version__)'
done
