# yaml-language-server: $schema=../../schemas/module.schema.json
description: Keeps each job node's image cache within a budget
requires: [harbor, registry-mirror-config]
