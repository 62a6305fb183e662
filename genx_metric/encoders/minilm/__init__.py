"""all-MiniLM-L6-v2, run from its published weights and tokenizer alone."""
