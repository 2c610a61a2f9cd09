# yaml-language-server: $schema=../../schemas/module.schema.json
description: Karpenter capacity for runner agents and jobs
requires: [karpenter]
