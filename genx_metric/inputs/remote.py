"""Reading a file at a URL in blocks, so that a pass over it fetches each byte once.

Readers look at a file's start several times, and Parquet's reader goes to and fro between the
columns. So all readers share an LRU cache of blocks, and nothing is stored on disk.
"""

from collections import OrderedDict
from threading import Lock

from genx_metric._utils.locations import Url
from genx_metric.errors import InputError

_BLOCK_BYTES = 4 * 2**20
_CACHED_BLOCKS = 48
_BLOCKS_AT_ONCE = 4
"""So many are asked for together, once a file is evidently read straight through."""

_blocks: OrderedDict[tuple[object, int], bytes] = OrderedDict()
_lock = Lock()


class RemoteBytes:
    """The content of a file as it was when `url` was asked."""

    def __init__(self, url: Url) -> None:
        self._url, self._key = url, (url, url.version or object())
        self._whole = url.read_bytes() if url.size is None else None
        self.size = url.size or len(self._whole or b"")
        self._run = range(0)
        """The latest bytes that were read without a jump."""

    def read(self, start: int, count: int) -> bytes:
        """Up to `count` bytes, as far as the end of a block."""
        if start >= self.size:
            return b""
        self._run = range(self._run.start if start == self._run.stop else start, start)
        number, offset = divmod(start, _BLOCK_BYTES)
        data = self._block(number)[offset : offset + count]
        self._run = range(self._run.start, start + len(data))
        return data

    def _block(self, number: int) -> bytes:
        if self._whole is not None:
            return self._whole[number * _BLOCK_BYTES : (number + 1) * _BLOCK_BYTES]
        with _lock:
            if (self._key, number) in _blocks:
                _blocks.move_to_end((self._key, number))
                return _blocks[self._key, number]
            count = _BLOCKS_AT_ONCE if len(self._run) >= _BLOCK_BYTES else 1
            coming = range(number, min(number + count, -(-self.size // _BLOCK_BYTES)))
            numbers = [n for n in coming if (self._key, n) not in _blocks]
        starts = [n * _BLOCK_BYTES for n in numbers]
        ends = [min(start + _BLOCK_BYTES, self.size) for start in starts]
        fetched = self._url.read_ranges(starts, ends)
        if len(fetched[0]) == self.size > _BLOCK_BYTES:  # Some web servers know no ranges.
            self._whole = fetched[0]
            return self._block(number)
        if [*map(len, fetched)] != [end - start for start, end in zip(starts, ends, strict=True)]:
            raise InputError(
                f"{self._url} has changed while it was read. "
                "Run again when nothing else is writing to the input."
            )
        with _lock:
            _blocks.update({(self._key, n): data for n, data in zip(numbers, fetched, strict=True)})
            while len(_blocks) > _CACHED_BLOCKS:
                _blocks.popitem(last=False)
        return fetched[0]
