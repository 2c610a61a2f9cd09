#!/usr/bin/env bash
# A shallow clone, as a real job begins with: the source repository, else the canary.
set -euo pipefail

url=$GITHUB_SERVER_URL/${REPOSITORY:-$GITHUB_REPOSITORY}
# Hundreds of anonymous clones from one address would be throttled.
credentials=$(printf 'x-access-token:%s' "$TOKEN" | base64 -w0)
GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=http.extraHeader GIT_CONFIG_VALUE_0="Authorization: Basic $credentials" \
  git clone --depth=1 -- "$url" "$(mktemp -d)"
