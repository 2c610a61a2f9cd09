description: The Actions Runner Controller, and what all scale sets share
requires: []
