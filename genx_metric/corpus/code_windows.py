from genx_metric.corpus.code_and_secrets import (
    CodeWindows as CodeWindows,  # forward
    WindowHits as WindowHits,  # forward
)
