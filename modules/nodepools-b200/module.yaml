# yaml-language-server: $schema=../../schemas/module.schema.json
description: Reserved B200 nodes
extends: nodepools
