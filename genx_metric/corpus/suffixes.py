from genx_metric.corpus.words import (
    PART_WORDS as PART_WORDS,  # forward
    part_offsets as part_offsets,  # forward
    sort_suffixes as sort_suffixes,  # forward
)
