# yaml-language-server: $schema=../../schemas/module.schema.json
description: Points containerd on every node at Harbor's caches
requires: [node-taint-remover]
startup_taint: registry-mirror
