"""Which benchmark items a training row has in another language.

1. `sentences` cuts the rows up, and passes over English without any Python for a row.
2. `shortlist` looks the rest up in `dictionary`, and finds the windows that share an item's words.
3. `grader` screens those by their words and `numbers`, and asks the encoder about what is left.

`search` runs these steps beside the matcher in `detection.leaks`. As there, a grade depends on the
row and the benchmark alone. `languages` tells languages apart, and says when the search is needed.
"""
