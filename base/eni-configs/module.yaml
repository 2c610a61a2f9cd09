# yaml-language-server: $schema=../../schemas/module.schema.json
description: One ENIConfig for each availability zone
requires: [eks]
