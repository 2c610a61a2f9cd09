# yaml-language-server: $schema=../../schemas/module.schema.json
description: CPU governor and GPU persistence mode on runner and BuildKit nodes
requires: [node-taint-remover]
startup_taint: perf-tuning
