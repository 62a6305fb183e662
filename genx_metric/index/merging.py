from genx_metric.index.shards import merge  # noqa: F401  # forward
