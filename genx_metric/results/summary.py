from genx_metric.results.wording import percent as percent  # forward
