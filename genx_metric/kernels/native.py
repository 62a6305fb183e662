"""What the Numba kernels are built from: the decorators, and instructions that Numba lacks.

Kernels hold every integer as an int64, because Numba makes a float of a signed and an unsigned
one. They look at 64 bytes at once, as simdjson does, so a buffer ends with `PADDING` spare bytes.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numba
import numpy as np
import xxhash
from llvmlite import ir
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.extending import intrinsic
from numpy.typing import NDArray

from genx_metric.kernels.disk_cache import KernelCache

Bytes = NDArray[np.uint8]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., object])

BLOCK = 64
PADDING = 2 * BLOCK

_I64 = ir.IntType(64)
_VECTOR = ir.VectorType(ir.IntType(8), BLOCK)


def kernel(function: Function) -> Function:
    """Compile a function that releases the GIL, and cache it on disk."""
    return _cached(function)


def flat_kernel(function: Function) -> Function:
    """A `kernel` that allocates nothing, and so needs no reference counts on its arrays."""
    return _cached(function, _nrt=False, error_model="numpy")


def helper(function: Function) -> Function:
    """Compile a function that only flat kernels call."""
    return _uncached(function)


def inlined(function: Function) -> Function:
    """A `helper` for an inner loop. LLVM would not inline it, as an array takes seven arguments."""
    return _uncached(function, forceinline=True)


def _uncached(function: Function, **options: object) -> Function:
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return numba.njit(function, _nrt=False, **options)


def _cached(function: Function, **options: object) -> Function:
    # Numba's cache would miss a change in another file's helpers, but it goes by this name.
    function.__qualname__ += f"_{_helpers_digest(function.__module__)}"
    compiled: Any = numba.njit(function, nogil=True, no_cfunc_wrapper=True, **options)
    with suppress(RuntimeError):  # The source is not in a file.
        compiled._cache = KernelCache(function)  # as `cache=True` does with Numba's own class
    return compiled


@cache
def _helpers_digest(module: str) -> str:
    """A digest of this file, and of those whose compiled functions a module uses, at any depth."""
    found, waiting = {__name__, module}, [module]
    while waiting:
        for value in list(vars(sys.modules[waiting.pop()]).values()):
            if isinstance(value, Dispatcher) and value.py_func.__module__ not in found:
                found.add(value.py_func.__module__)
                waiting.append(value.py_func.__module__)
    files = (Path(str(sys.modules[name].__file__)) for name in sorted(found - {module}))
    return xxhash.xxh32_hexdigest(b"".join(file.read_bytes() for file in files if file.is_file()))


def padded(*pieces: bytes | memoryview) -> Bytes:
    """The pieces end to end, and then the padding."""
    return np.frombuffer(bytearray().join([*pieces, bytes(PADDING)]), np.uint8)


def _instruction(build: Callable[..., Any]) -> Any:
    """Make an intrinsic of a function that emits LLVM. Arrays come as pointers, all else as i64."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return build(builder, *operands) or _I64(0)

    by_count: dict[int, Callable[..., object]] = {
        1: lambda _, a: (types.int64(a), generate),
        2: lambda _, a, b: (types.int64(a, b), generate),
        3: lambda _, a, b, c: (types.int64(a, b, c), generate),
        4: lambda _, a, b, c, d: (types.int64(a, b, c, d), generate),
    }
    return intrinsic(by_count[build.__code__.co_argcount - 1])


def _pointer(builder: Any, data: Any, at: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())


def _load(builder: Any, data: Any, at: Any, kind: Any) -> Any:
    return builder.load(_pointer(builder, data, at, kind), align=1)


def _splat(builder: Any, value: Any) -> Any:
    lane = ir.IntType(32)
    first = builder.insert_element(_VECTOR(None), builder.trunc(value, ir.IntType(8)), lane(0))
    return builder.shuffle_vector(first, first, ir.VectorType(lane, BLOCK)(None))


def _between(builder: Any, data: Any, at: Any, low: Any, high: Any) -> Any:
    above = builder.sub(_load(builder, data, at, _VECTOR), _splat(builder, low))
    inside = builder.icmp_unsigned("<=", above, _splat(builder, builder.sub(high, low)))
    return builder.bitcast(inside, _I64)


def _equal(builder: Any, data: Any, at: Any, byte: Any) -> Any:
    same = builder.icmp_unsigned("==", _load(builder, data, at, _VECTOR), _splat(builder, byte))
    return builder.bitcast(same, _I64)


def _copy_block(builder: Any, target: Any, to: Any, data: Any, at: Any) -> None:
    builder.store(_load(builder, data, at, _VECTOR), _pointer(builder, target, to, _VECTOR), 1)


def _low_bits(builder: Any, count: Any) -> Any:
    some = builder.not_(builder.shl(_I64(-1), count))
    none_or_some = builder.select(builder.icmp_signed("<", count, _I64(0)), _I64(0), some)
    return builder.select(builder.icmp_signed(">=", count, _I64(64)), _I64(-1), none_or_some)


def _get(builder: Any, array: Any, at: Any) -> Any:
    value = builder.load(builder.gep(array, [at]))
    return value if value.type == _I64 else builder.zext(value, _I64)


def _put(builder: Any, array: Any, at: Any, value: Any) -> None:
    kind = array.type.pointee
    builder.store(value if kind == _I64 else builder.trunc(value, kind), builder.gep(array, [at]))


def _prefetch(builder: Any, array: Any, at: Any) -> None:
    address, flag = _pointer(builder, array, at, ir.IntType(8)), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
    function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    builder.call(function, [address, flag(0), flag(3), flag(1)])


def _mix(builder: Any, state: Any, value: Any) -> Any:
    product = builder.mul(builder.add(state, value), _I64(0x2545F4914F6CDD1D))
    return builder.xor(product, builder.lshr(product, _I64(32)))


if TYPE_CHECKING:

    def between(data: Bytes, at: int, low: int, high: int) -> int:
        """A bit for each of the 64 bytes from `at` that lies from `low` to `high`."""

    def equal(data: Bytes, at: int, byte: int) -> int:
        """A bit for each of the 64 bytes from `at` that is `byte`."""

    def copy_block(target: Bytes, to: int, data: Bytes, at: int) -> None:
        """Copy 64 bytes."""

    def eight_bytes(data: Bytes, at: int) -> int:
        """The bytes from `at` as a little-endian integer."""

    def first_bit(bits: int) -> int:
        """The position of the lowest bit that is set; 64 if none is."""

    def low_bits(count: int) -> int:
        """The lowest `count` bits, for any `count`."""

    def get(array: NDArray[Any], at: int) -> int:
        """An item of a contiguous array as an unsigned value, with no test for negative indices."""

    def put(array: NDArray[Any], at: int, value: int) -> None:
        """The inverse of `get`."""

    def prefetch(array: NDArray[Any], at: int) -> None:
        """Start loading an item into the processor's cache. It may lie outside the array."""

    def mix(state: int, value: int) -> int:
        """One step of a multiply-xorshift hash."""

else:
    between = _instruction(_between)
    equal = _instruction(_equal)
    copy_block = _instruction(_copy_block)
    eight_bytes = _instruction(lambda builder, data, at: _load(builder, data, at, _I64))
    first_bit = _instruction(lambda builder, bits: builder.cttz(bits, ir.IntType(1)(0)))
    low_bits = _instruction(_low_bits)
    get = _instruction(_get)
    put = _instruction(_put)
    prefetch = _instruction(_prefetch)
    mix = _instruction(_mix)


@inlined
def hash_bytes(data: Bytes, start: int, end: int) -> int:
    """Hash a range, 16 bytes a step. Zeros at its end may make no difference."""
    state = 0
    while True:
        bits = 8 * (end - start)
        state = mix(state, eight_bytes(data, start) & low_bits(bits))
        state = mix(state, eight_bytes(data, start + 8) & low_bits(bits - 64))
        start += 16
        if start >= end:
            return state


@helper
def same_bytes(data: Bytes, at: int, other: Bytes, other_at: int, length: int) -> bool:
    while length > 0:
        if (eight_bytes(data, at) ^ eight_bytes(other, other_at)) & low_bits(8 * length):
            return False
        at, other_at, length = at + 8, other_at + 8, length - 8
    return True


@inlined
def find_either(data: Bytes, at: int, end: int, byte: int, other: int) -> int:
    """The first position of either byte from `at` on; `end` if there is none before it."""
    while at < end:
        found = equal(data, at, byte) | equal(data, at, other)
        if found:
            at += first_bit(found)
            break
        at += BLOCK
    return at if at < end else end
