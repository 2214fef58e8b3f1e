"""The standard's portable representation, "external32": big-endian values of fixed sizes, without padding."""

from typing import Any

from tagwire import _constants as c
from tagwire._datatypes.layouts import Basic, Layout
from tagwire._errors import error
from tagwire._native.buffers import Buffer

Array = Any
"""A NumPy array. NumPy is imported on first use."""

_X87_FRACTION_BITS, _QUAD_FRACTION_BITS = 63, 112
_TOP_EXPONENT = 0x7FFF
"""That of infinities and NaNs, in both formats."""


def convert(layout: Layout, count: int, data: memoryview, outward: bool) -> memoryview:
    """A copy of `count` packed items, in external32 if `outward`, and otherwise from it."""
    import numpy as np

    result = memoryview(Buffer(count * (layout.external_size if outward else layout.size)))
    if not result:
        return result
    source, target = (np.frombuffer(each, np.uint8).reshape(count, -1) for each in (data, result))
    # The last axis of each array is the bytes of one item of the layout beside it.
    pending: list[tuple[Layout, Array, Array]] = [(layout, source, target) if outward else (layout, target, source)]
    while pending:
        part, native, external = pending.pop()
        if len(part.values) == 1:
            (value,) = part.values
            (_export if outward else _import)(value, native, external)
            continue
        for repeats, child in part.blocks:
            ours, native = _take(native, repeats, child.size)
            theirs, external = _take(external, repeats, child.external_size)
            pending.append((child, ours, theirs))
    return result


def _take(items: Array, repeats: int, size: int) -> tuple[Array, Array]:
    """Views of the first block of each item, and of what follows it."""
    block, rest = items[..., : repeats * size], items[..., repeats * size :]
    return block.reshape(*block.shape[:-1], repeats, size) if repeats > 1 else block, rest


def _export(value: Basic, native: Array, external: Array) -> None:
    if value.part_size == 16:
        _export_long_doubles(native.view("u8"), external.view(">u8"))
        return
    ours, theirs = _as_integers(value, native, external)
    theirs[...] = ours
    if value.external_size < value.size and (lost := ours[theirs != ours]).size:
        what, advice = f"the integer {lost[0]}", "use INT64_T or UINT64_T"
        if value.kind == "U":
            what, advice = f"the character U+{lost[0]:X}", "encode the text, and use BYTE"
        raise error(c.ERR_CONVERSION, f"{what} does not fit the {value.external_size} bytes of external32: {advice}")


def _import(value: Basic, native: Array, external: Array) -> None:
    if value.part_size == 16:
        _import_long_doubles(native.view("u8"), external.view(">u8"))
        return
    ours, theirs = _as_integers(value, native, external)
    # Any byte but 0 is true in external32, while C and NumPy count on finding 0 or 1.
    ours[...] = theirs != 0 if (value.kind, value.size) == ("b", 1) else theirs


def _as_integers(value: Basic, native: Array, external: Array) -> tuple[Array, Array]:
    """Floats too, which keeps every bit of a NaN."""
    kind, parts = "i" if value.kind == "i" else "u", value.size // value.part_size
    return native.view(f"{kind}{value.part_size}"), external.view(f">{kind}{value.external_size // parts}")


def long_double_is_quad() -> bool:
    """It is IEEE's binary128 on aarch64, as in external32, and the x87's 80 bits on x86-64."""
    import numpy as np

    bits = np.finfo(np.longdouble).nmant
    if bits not in (_X87_FRACTION_BITS, _QUAD_FRACTION_BITS) or not np.little_endian:
        raise error(c.ERR_CONVERSION, "cannot convert this machine's long double to or from external32: use DOUBLE")
    return bits == _QUAD_FRACTION_BITS


# Both formats have a sign and the same 15 bits of exponent. The x87 has them in the low 16 bits of its second word,
# and in its first the leading bit, which binary128 leaves out, and 63 bits of fraction. Arrays are pairs of words.


def _export_long_doubles(native: Array, external: Array) -> None:
    import numpy as np

    low, high = native[..., 0::2], native[..., 1::2]
    if not long_double_is_quad():
        sign, exponent, leading, fraction = high & 0x8000, high & _TOP_EXPONENT, low >> 63, low << 1
        # The x87 takes a missing leading bit for NaN, and one that a subnormal has for the smallest exponent.
        invalid = (leading == 0) & (exponent != 0)
        exponent = np.where(invalid, _TOP_EXPONENT, np.maximum(exponent, leading))
        fraction |= invalid.astype("u8") << 63
        low, high = fraction << 48, (sign | exponent) << 48 | fraction >> 16
    external[..., 0::2], external[..., 1::2] = high, low


def _import_long_doubles(native: Array, external: Array) -> None:
    high, low = external[..., 0::2], external[..., 1::2]
    if not long_double_is_quad():
        sign, exponent = high >> 48 & 0x8000, high >> 48 & _TOP_EXPONENT
        fraction, dropped = high << 16 >> 1 | low >> 49, low << 15 >> 15
        finite = exponent != _TOP_EXPONENT
        fraction += finite & (dropped + (fraction & 1) > 1 << 48)  # to the nearest, and a tie to the even one
        fraction |= (~finite & (fraction == 0) & (dropped != 0)).astype("u8") << 62  # a NaN must not become infinite
        exponent += fraction >> 63
        if (finite & (exponent == _TOP_EXPONENT)).any():
            raise error(c.ERR_CONVERSION, "a number in the external32 data is too large for this machine's long double")
        low, high = fraction | (exponent != 0).astype("u8") << 63, sign | exponent
    native[..., 0::2], native[..., 1::2] = low, high
