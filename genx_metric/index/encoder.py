from genx_metric.index.corpus import (
    TFIDF_NAME,  # noqa: F401  # forward
    IndexEncoder,  # noqa: F401  # forward
)
