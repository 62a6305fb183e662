from genx_metric.detection.templates import is_distinctive as is_distinctive  # forward
from genx_metric.text.words import (
    ORDINARY_WORDS as ORDINARY_WORDS,  # forward
    LocatedWords as ItemWords,  # noqa: F401  # forward
    complement as complement,  # forward
    content_words as content_words,  # forward
    size_in_words as size,  # noqa: F401  # forward
)
