"""Finding what each document of a corpus may repeat. `detection.duplicates` decides."""
