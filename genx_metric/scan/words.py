from genx_metric.scan.search.words import split_words as split_words  # forward
