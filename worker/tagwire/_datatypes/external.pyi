from tagwire._datatypes.layouts import Layout
from tagwire._native.buffers import Buffer

def convert(layout: Layout, count: int, data: Buffer, outward: bool) -> Buffer:
    """A copy of `count` packed items, in external32 if `outward`, and otherwise from it."""

def long_double_is_quad() -> bool:
    """It is IEEE's binary128 on aarch64, as in external32, and the x87's 80 bits on x86-64."""
