description: Runners on reserved B200 nodes
extends: arc-runners
