from genx_metric.config.thresholds import (
    ITEM_LIMITS as ITEM_LIMITS,  # forward
    ItemLimits as ItemLimits,  # forward
)
