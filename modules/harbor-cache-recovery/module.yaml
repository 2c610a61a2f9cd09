# yaml-language-server: $schema=../../schemas/module.schema.json
description: Purges entries of Harbor's caches that make image pulls fail
requires: []
enabled_by: harbor_cache_recovery.enabled
