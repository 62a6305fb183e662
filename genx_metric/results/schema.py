from genx_metric.results.storage import baseline_from_json as baseline_from_json  # forward
