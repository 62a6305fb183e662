from genx_metric.index.shards import split_shard  # noqa: F401  # forward
