# yaml-language-server: $schema=../../schemas/module.schema.json
description: The pull-through image cache, and the home of the platform's own images
requires: [base-manifests]
