from genx_metric.kernels.texts import (
    CODE as CODE,  # forward
    FLAG_BITS as FLAG_BITS,  # forward
    FOLDS_TO_NOTHING as FOLDS_TO_NOTHING,  # forward
    IS_DECIMAL as IS_DECIMAL,  # forward
    IS_LAST as IS_LAST,  # forward
    IS_LETTER as IS_LETTER,  # forward
    IS_SPACE as IS_SPACE,  # forward
    IS_UNSPACED as IS_UNSPACED,  # forward
    JOINS_ALONE as JOINS_ALONE,  # forward
    JOINS_WORD as JOINS_WORD,  # forward
    STANDS_ALONE as STANDS_ALONE,  # forward
    STARTS_WITH_DIGIT as STARTS_WITH_DIGIT,  # forward
    STARTS_WORD as STARTS_WORD,  # forward
    Characters as Characters,  # forward
    character_at as character_at,  # forward
    put_utf8 as put_utf8,  # forward
    with_characters as with_characters,  # forward
)
