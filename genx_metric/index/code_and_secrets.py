from genx_metric.index.shards import pack_code_and_secrets  # noqa: F401  # forward
