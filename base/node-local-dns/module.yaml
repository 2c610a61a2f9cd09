# yaml-language-server: $schema=../../schemas/module.schema.json
description: A DNS cache on every node
requires: [eks]
