# yaml-language-server: $schema=../../schemas/module.schema.json
description: One ARC scale set for each runner definition
requires: [arc]
after: [nodepools, bin-pack-scheduler, hf-cache, pypi-cache]
