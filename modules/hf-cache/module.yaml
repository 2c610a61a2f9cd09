# yaml-language-server: $schema=../../schemas/module.schema.json
description: A read-only Hugging Face model cache on every runner node
startup_taint: hf-cache
before: [nodepools]
