"""Documents against a corpus: searching, assessing, and assembling the results."""
