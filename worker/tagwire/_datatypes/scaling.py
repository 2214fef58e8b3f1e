"""A datatype as it lies in a file whose values have other sizes than in memory.

As the standard says, strides and displacements that were given in items scale with the items, those that were given in
bytes stay as they are, and nothing is aligned.
"""

from collections.abc import Callable
from typing import Any

from tagwire._datatypes import arrays, blocks, regions
from tagwire._datatypes.layouts import Layout, TypeState, single
from tagwire._native.buffers import Buffer

_BYTE = single("u", 1, 1)


def scaled(datatype: TypeState, extent_of: Callable[[TypeState], int]) -> Layout:
    """`extent_of` gives the bytes of a predefined datatype."""
    layouts: dict[TypeState, Layout] = {}
    pending = [datatype]
    while pending:  # A type may be nested deeper than Python can recurse.
        latest = pending[-1]
        if missing := {part for part in latest.parts if part not in layouts}:
            pending += missing
        elif latest.predefined:
            layouts[pending.pop()] = blocks.contiguous(_BYTE, extent_of(latest))
        else:
            layouts[pending.pop()] = _rebuilt(
                latest.combiner, [layouts[part] for part in latest.parts], latest.arguments
            )
    return layouts[datatype]


def _rebuilt(combiner: str, items: list[Layout], given: dict[str, Any]) -> Layout:
    if combiner == "STRUCT":
        return blocks.struct_of(items, given["blocklengths"], given["displacements"])
    (item,) = items
    unit = 1 if combiner.startswith("H") else item.extent
    if combiner.endswith("VECTOR"):
        return blocks.vector(item, given["count"], given["blocklength"], given["stride"] * unit)
    if "INDEXED" in combiner:
        return blocks.indexed(item, given.get("blocklengths", given.get("blocklength")), given["displacements"], unit)
    if combiner == "DUP":
        return item
    builders: dict[str, Callable[..., Layout]] = {
        "CONTIGUOUS": blocks.contiguous,
        "RESIZED": blocks.resized,
        "SUBARRAY": arrays.subarray,
        "DARRAY": arrays.darray,
    }
    return builders[combiner](item, **given)


def items_of(datatype: TypeState, count: int) -> tuple[memoryview, Buffer]:
    """New memory for so many items, and their packed bytes in it."""
    memory = bytearray(count * datatype.layout.extent)
    return memoryview(memory), regions.memory_of(memory, True).select(memory, 0, 0, count, datatype, True)
