from genx_metric.corpus.code_and_secrets import (
    documents_with_secret as documents_with_secret,  # forward
    merge_secrets as merge_secrets,  # forward
    pack_secrets as pack_secrets,  # forward
)
