description: A read-only Hugging Face model cache on every runner node
startup_taint: hf-cache
before: [nodepools]
