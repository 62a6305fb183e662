from genx_metric.index.cache import (
    CacheEntry,  # noqa: F401  # forward
    cache_entries,  # noqa: F401  # forward
    format_size,  # noqa: F401  # forward
    parse_size,  # noqa: F401  # forward
    prune,  # noqa: F401  # forward
    size_limit,  # noqa: F401  # forward
)
