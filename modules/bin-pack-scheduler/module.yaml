# yaml-language-server: $schema=../../schemas/module.schema.json
description: A second kube-scheduler that fills nodes instead of spreading pods
requires: []
