description: The pull-through image cache, and the home of the platform's own images
requires: [base-manifests]
