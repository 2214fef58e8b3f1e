"""The constructors of derived datatypes. Each records its arguments, for decoding and pickling."""

from collections.abc import Sequence
from typing import Any, Self, TypeVar

from tagwire.mpi import _constants as c
from tagwire.mpi._arguments import exactly, integer, integers, one_or_each
from tagwire.mpi._attributes import Labelled, Labels
from tagwire.mpi._data import arrays
from tagwire.mpi._data.layout import Block, Layout, combine, resize, row
from tagwire.mpi._errors import error

Integers = Sequence[int]

# Jedi takes `Self` for the class that a method is written in, and would offer only that one's methods.
_Self = TypeVar("_Self", bound="Constructors")


class TypeState(Labels):
    committed = False
    predefined = False
    code = ""
    """The character that stands for it in NumPy and `struct`, if it is a single value."""
    is_sized = False
    """Whether it stands for a number of bytes, as INT32_T does, and not for a type of C's."""

    def __init__(
        self, layout: Layout, combiner: str, parts: Sequence["TypeState"] = (), /, **arguments: int | list[int]
    ) -> None:
        super().__init__()
        self.layout = layout
        self.combiner = combiner
        self.parts = parts
        self.arguments = arguments


class Constructors(Labelled[TypeState]):
    _tile_ = 0
    """The size of an item, if the type is committed and items are used where they lie. Otherwise 0."""

    def _refer_(self, state: TypeState | None) -> None:
        self._state_ = state
        is_plain = state is not None and state.committed and state.layout.tiles(2) and not state.layout.true_lb
        self._tile_ = self._layout_.size if is_plain else 0

    def _derive_(self, layout: Layout, combiner: str, /, **arguments: Any) -> Self:
        return self._of_(TypeState(layout, combiner, [self._live_()], **arguments))

    @property
    def _layout_(self) -> Layout:
        return self._live_().layout

    def Dup(self: _Self) -> _Self:
        """Returns a copy of the datatype."""
        original, duplicate = self._live_(), self._derive_(self._layout_, "DUP")
        state = duplicate._live_()
        state.committed, state.code, state.is_sized = original.committed, original.code, original.is_sized
        duplicate._refer_(state)
        return self._copy_attributes_(duplicate)

    Create_dup = Dup

    def Create_contiguous(self: _Self, count: int) -> _Self:
        """Returns a datatype of `count` of these in a row."""
        count = checked_count(count)
        return self._derive_(combine([row(self._layout_, count)]), "CONTIGUOUS", count=count)

    def Create_vector(self: _Self, count: int, blocklength: int, stride: int) -> _Self:
        """`count` blocks, whose starts are `stride` items apart."""
        return self._vector_("VECTOR", count, blocklength, stride, self._layout_.extent)

    def Create_hvector(self: _Self, count: int, blocklength: int, stride: int) -> _Self:
        """`count` blocks, whose starts are `stride` bytes apart."""
        return self._vector_("HVECTOR", count, blocklength, stride, 1)

    def _vector_(self, combiner: str, count: int, blocklength: int, stride: int, unit: int) -> Self:
        count, blocklength, stride = checked_count(count), _length(blocklength), integer(stride)
        layout = combine([Block(0, count, stride * unit, combine([row(self._layout_, blocklength)]))])
        return self._derive_(layout, combiner, count=count, blocklength=blocklength, stride=stride)

    def Create_indexed(self: _Self, blocklengths: Integers, displacements: Integers) -> _Self:
        """Blocks at displacements that are counted in items."""
        return self._indexed_("INDEXED", self._layout_.extent, displacements, blocklengths=integers(blocklengths))

    def Create_hindexed(self: _Self, blocklengths: Integers, displacements: Integers) -> _Self:
        """Blocks at displacements that are counted in bytes."""
        return self._indexed_("HINDEXED", 1, displacements, blocklengths=integers(blocklengths))

    def Create_indexed_block(self: _Self, blocklength: int, displacements: Integers) -> _Self:
        """Like `Create_indexed`, with one length for all blocks."""
        return self._indexed_("INDEXED_BLOCK", self._layout_.extent, displacements, blocklength=_length(blocklength))

    def Create_hindexed_block(self: _Self, blocklength: int, displacements: Integers) -> _Self:
        """Like `Create_indexed_block`, with displacements in bytes."""
        return self._indexed_("HINDEXED_BLOCK", 1, displacements, blocklength=_length(blocklength))

    def _indexed_(self, combiner: str, unit: int, displacements: Integers, **lengths: int | list[int]) -> Self:
        item, places = self._layout_, integers(displacements)
        (given,) = lengths.values()
        blocks = zip(one_or_each(given, len(places)), places, strict=True)
        layout = combine(row(item, _length(length), place * unit) for length, place in blocks)
        return self._derive_(layout, combiner, **lengths, displacements=places)

    @classmethod
    def Create_struct(cls, blocklengths: Integers, displacements: Integers, datatypes: Sequence[Any]) -> Self:
        """Returns a datatype of blocks, each with a length, a displacement in bytes and a datatype."""
        lengths = integers(blocklengths)
        places = integers(displacements, len(lengths))
        parts = [cls._state_of_(datatype) for datatype in exactly(len(lengths), datatypes)]
        fields = zip(parts, lengths, places, strict=True)
        layout = combine(row(part.layout, _length(length), place) for part, length, place in fields)
        return cls._of_(TypeState(layout, "STRUCT", parts, blocklengths=lengths, displacements=places))

    def Create_subarray(
        self: _Self, sizes: Integers, subsizes: Integers, starts: Integers, order: int = c.ORDER_C
    ) -> _Self:
        """A box of shape `subsizes`, at `starts` in an array of shape `sizes`."""
        shape = integers(sizes)
        arguments: dict[str, Any] = {
            "sizes": shape,
            "subsizes": integers(subsizes, len(shape)),
            "starts": integers(starts, len(shape)),
            "order": integer(order),
        }
        return self._derive_(arrays.subarray(self._layout_, **arguments), "SUBARRAY", **arguments)

    def Create_darray(
        self: _Self,
        size: int,
        rank: int,
        gsizes: Integers,
        distribs: Integers,
        dargs: Integers,
        psizes: Integers,
        order: int = c.ORDER_C,
    ) -> _Self:
        """One rank's share of an array of shape `gsizes`, dealt out over a process grid of shape `psizes`."""
        shape = integers(gsizes)
        arguments: dict[str, Any] = {
            "size": integer(size),
            "rank": integer(rank),
            "gsizes": shape,
            "distribs": integers(distribs, len(shape)),
            "dargs": integers(dargs, len(shape)),
            "psizes": integers(psizes, len(shape)),
            "order": integer(order),
        }
        return self._derive_(arrays.darray(self._layout_, **arguments), "DARRAY", **arguments)

    def Create_resized(self: _Self, lb: int, extent: int) -> _Self:
        """Returns the same datatype with another lower bound and extent."""
        lb, extent = integer(lb), integer(extent)
        return self._derive_(resize(self._layout_, lb, extent), "RESIZED", lb=lb, extent=extent)

    Resized = Create_resized


def checked_count(count: int) -> int:
    if integer(count) < 0:
        raise error(c.ERR_COUNT, f"{count} is negative")
    return integer(count)


def _length(blocklength: int) -> int:
    if integer(blocklength) < 0:
        raise error(c.ERR_ARG, f"the block length {blocklength} is negative")
    return integer(blocklength)
