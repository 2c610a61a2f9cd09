# yaml-language-server: $schema=../../schemas/module.schema.json
description: The program with which gate DaemonSets lift their startup taints
requires: [eks]
