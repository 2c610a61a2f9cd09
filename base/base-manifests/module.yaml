# yaml-language-server: $schema=../../schemas/module.schema.json
description: The base namespaces, the default StorageClass and the NVIDIA device plugin
requires: [eks]
