#!/bin/bash
# Takes the rules off the node. Whatever is gone already stays gone.
set -euo pipefail

chain=CACHE_ENFORCER

for tables in iptables ip6tables; do
  for hook in OUTPUT FORWARD; do
    while "$tables" --wait --delete "$hook" --jump "$chain" 2>/dev/null; do :; done
  done
  # Declaring the chain empties it, or creates it, so that deleting it always works.
  printf '*filter\n:%s - [0:0]\n-X %s\nCOMMIT\n' "$chain" "$chain" | "$tables-restore" --wait --noflush
done
