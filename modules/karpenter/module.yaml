# yaml-language-server: $schema=../../schemas/module.schema.json
description: The Karpenter controller, its IAM role and its interruption queue
requires: []
