# yaml-language-server: $schema=../../schemas/module.schema.json
description: KEDA, which scales BuildKit by its queue
requires: []
