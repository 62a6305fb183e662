"""Running the leak matcher over a corpus, and keeping what it finds."""
