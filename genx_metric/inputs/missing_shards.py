"""Telling from their names that some of a data set's files are missing."""

import re
from collections import defaultdict
from collections.abc import Iterable

from genx_metric._utils.notes import note

_SHARD = re.compile(r"(.*?)(?<![0-9])([0-9]+)[-_]of[-_]([0-9]+)[^/]*")


def warn_of_missing_shards(source: str, names: Iterable[str]) -> None:
    """Warn if names such as train-00000-of-00002.parquet promise more files than there are."""
    sets: dict[tuple[str, str], set[int]] = defaultdict(set)
    for found in filter(None, map(_SHARD.fullmatch, names)):
        sets[found[1], found[3]].add(int(found[2]))
    for (prefix, total), numbers in sets.items():
        if len(numbers) < int(total) and max(numbers) <= int(total):
            note(
                f"{source}: only {len(numbers):,} of the {int(total):,} shards "
                f"{prefix}*-of-{total} were read. Add the others, or the result holds for these "
                "alone."
            )
