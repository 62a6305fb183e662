from genx_metric.extraction import find_extractable as find_extractable  # forward
