description: Runners on reserved H100 nodes
extends: arc-runners
