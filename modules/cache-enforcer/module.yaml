description: Keeps runner nodes from going around Harbor and the wheel cache
requires: [harbor, registry-mirror-config, node-taint-remover, pypi-cache]
before: [nodepools]
startup_taint: cache-enforcer
# Release builds take nothing from a cache that other jobs share.
exempt_runner_classes: [release]
