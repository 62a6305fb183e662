"""Finding the training rows that leak a benchmark's items. docs/decontamination.md has the way."""
