description: Reserved B200 nodes
extends: nodepools
