from genx_metric.corpus.code_and_secrets import (
    _WINDOWS_AT_ONCE as _WINDOWS_AT_ONCE,  # forward
    CodeWindows as CodeWindows,  # forward
    WindowHits as WindowHits,  # forward
)
