# yaml-language-server: $schema=../../schemas/module.schema.json
description: Runners on reserved H100 nodes
extends: arc-runners
