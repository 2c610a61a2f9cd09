defs: add
