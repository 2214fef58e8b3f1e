"""A message's *type signature*: what it holds, in the `BITS` bits that its header has room for.

The lowest bits give the `ELEMENT`: a kind of number with its size, or `ANYTHING`, `MIXED` or `PICKLE`. For a whole
array of several dimensions, the bits above give its `ORDER` and a hash of its last axis. For a `MIXED` datatype they
are a hash of its sequence of elements. A *label* is a signature with its sender's site above it.
"""

ELEMENT: int
ORDER: int
C_ORDER: int
FORTRAN_ORDER: int
SHAPE_SHIFT: int
BITS: int
SIGNATURE: int
ANYTHING: int
MIXED: int
PICKLE: int

def conflict(expected: int, found: int) -> bool:
    """Whether a receive's signature contradicts its message's. The start of a `MIXED` one may still fit."""

def without_shape(signature: int) -> int:
    """For a part of an array."""

def name_of(signature: int) -> str:
    """Of its element, such as "float64"."""
