# yaml-language-server: $schema=../../schemas/module.schema.json
description: Deletes orphaned and stuck pods among the runners, and spares running jobs
requires: [arc]
enabled_by: zombie_cleanup.enabled
