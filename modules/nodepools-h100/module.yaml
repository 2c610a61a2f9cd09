# yaml-language-server: $schema=../../schemas/module.schema.json
description: Reserved H100 nodes
extends: nodepools
