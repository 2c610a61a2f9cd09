# yaml-language-server: $schema=../../schemas/module.schema.json
description: Packs jobs onto fewer nodes, without ever evicting one
requires: [harbor, registry-mirror-config]
enabled_by: node_compactor.enabled
