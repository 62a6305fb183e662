from genx_metric.detection.scores import baseline_of as baseline_of  # forward
