description: KEDA, which scales BuildKit by its queue
requires: []
