# yaml-language-server: $schema=../../schemas/module.schema.json
description: Runners on reserved B200 nodes
extends: arc-runners
