"""Data sets named on the command line."""

from typing import Any

from genx_metric.errors import InputError
from genx_metric.inputs.columns import listed


def open_hub_dataset(name: str, *, config: str | None = None, split: str | None = None) -> object:
    """One split of a Hub data set, or of a local folder laid out like one.

    It is downloaded into the `datasets` cache. `split` may be a slice, such as "train[:1000]",
    and may be left out only if there is a single split.
    """
    import datasets

    dataset = _load(name, config, split)
    if dataset.info.builder_name != "csv":
        return dataset
    # `datasets` has guessed the cells' types, which makes 7 of "007" and nothing of "NA".
    columns = dataset.column_names
    features = datasets.Features(dict.fromkeys(columns, datasets.Value("string")))
    return _load(
        name, config, split, features=features, na_filter=False, skip_blank_lines=len(columns) > 1
    )


def _load(name: str, config: str | None, split: str | None, **options: Any) -> Any:
    import datasets

    try:
        dataset = datasets.load_dataset(name, config, split=split, **options)
    except Exception as error:  # The Hub, the network and each format raise their own kinds.
        raise InputError(
            f"Cannot load the data set {name!r}: {str(error).strip().rstrip('.')}. Check its name, "
            "configuration and split, and your connection; for a private one, run `hf auth login`."
        ) from error
    if split is not None:
        return dataset
    if len(dataset) != 1:
        raise InputError(
            f"The data set {name!r} has the splits {listed(list(dataset))}. Name the one to read."
        )
    return next(iter(dataset.values()))
