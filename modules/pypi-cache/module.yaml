# yaml-language-server: $schema=../../schemas/module.schema.json
description: A Python wheel cache that learns which wheels are worth building
after: [karpenter]
on_removal: >-
  running jobs still point at the cache, so drain them first; the wheelhouse goes, and refills slowly from the shared
  bucket, which stays
