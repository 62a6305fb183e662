"""`search="scan"`: the corpus streams past the predictions once, and only candidates are kept."""
