"""Finding the documents of a corpus that repeat earlier ones. docs/deduplication.md explains it."""
