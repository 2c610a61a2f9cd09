# yaml-language-server: $schema=../../schemas/module.schema.json
description: The Actions Runner Controller, and what all scale sets share
requires: []
