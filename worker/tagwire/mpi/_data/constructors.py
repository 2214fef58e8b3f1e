"""The constructors of derived datatypes. Each records its arguments, for decoding and pickling."""

from collections.abc import Sequence
from typing import Any, Self, TypeVar

from tagwire import _constants as c
from tagwire._datatypes import arguments, arrays, blocks, specs
from tagwire._datatypes.layouts import Layout, TypeState
from tagwire._errors import error
from tagwire.mpi import _handles
from tagwire.mpi._attributes import Labelled

Integers = Sequence[int]

# Jedi takes `Self` for the class that a method is written in, and would offer only that one's methods.
_Self = TypeVar("_Self", bound="Constructors")


class Constructors(Labelled[TypeState]):
    def Dup(self: _Self) -> _Self:
        """Returns a copy of the datatype."""
        original, duplicate = specs.state_of_datatype(self), _derive(self, _layout(self), "DUP", {})
        state = specs.state_of_datatype(duplicate)
        state.code, state.is_sized = original.code, original.is_sized
        if original.committed:
            state.commit()
        return self._copy_attributes_(duplicate) if original.attributes else duplicate

    Create_dup = Dup

    def Create_contiguous(self: _Self, count: int) -> _Self:
        """Returns a datatype of `count` of these in a row."""
        count = checked_count(count)
        return _derive(self, blocks.contiguous(_layout(self), count), "CONTIGUOUS", {"count": count})

    def Create_vector(self: _Self, count: int, blocklength: int, stride: int) -> _Self:
        """`count` blocks, whose starts are `stride` items apart."""
        return _vector(self, "VECTOR", count, blocklength, stride, _layout(self).extent)

    def Create_hvector(self: _Self, count: int, blocklength: int, stride: int) -> _Self:
        """`count` blocks, whose starts are `stride` bytes apart."""
        return _vector(self, "HVECTOR", count, blocklength, stride, 1)

    def Create_indexed(self: _Self, blocklengths: Integers, displacements: Integers) -> _Self:
        """Blocks at displacements that are counted in items."""
        return _indexed(
            self, "INDEXED", _layout(self).extent, displacements, "blocklengths", arguments.integers(blocklengths)
        )

    def Create_hindexed(self: _Self, blocklengths: Integers, displacements: Integers) -> _Self:
        """Blocks at displacements that are counted in bytes."""
        return _indexed(self, "HINDEXED", 1, displacements, "blocklengths", arguments.integers(blocklengths))

    def Create_indexed_block(self: _Self, blocklength: int, displacements: Integers) -> _Self:
        """Like `Create_indexed`, with one length for all blocks."""
        return _indexed(
            self,
            "INDEXED_BLOCK",
            _layout(self).extent,
            displacements,
            "blocklength",
            blocks.checked_length(blocklength),
        )

    def Create_hindexed_block(self: _Self, blocklength: int, displacements: Integers) -> _Self:
        """Like `Create_indexed_block`, with displacements in bytes."""
        return _indexed(self, "HINDEXED_BLOCK", 1, displacements, "blocklength", blocks.checked_length(blocklength))

    @classmethod
    def Create_struct(cls, blocklengths: Integers, displacements: Integers, datatypes: Sequence[Any]) -> Self:
        """Returns a datatype of blocks, each with a length, a displacement in bytes and a datatype."""
        lengths = arguments.integers(blocklengths)
        places = arguments.integers(displacements, len(lengths))
        parts = [specs.state_of_datatype(datatype) for datatype in arguments.exactly(len(lengths), datatypes)]
        layout = blocks.struct_of([part.layout for part in parts], lengths, places)
        return cls._of_(TypeState(layout, "STRUCT", parts, {"blocklengths": lengths, "displacements": places}))

    def Create_subarray(
        self: _Self, sizes: Integers, subsizes: Integers, starts: Integers, order: int = c.ORDER_C
    ) -> _Self:
        """A box of shape `subsizes`, at `starts` in an array of shape `sizes`."""
        shape, order = arguments.integers(sizes), arguments.integer(order)
        box, corner = arguments.integers(subsizes, len(shape)), arguments.integers(starts, len(shape))
        given = {"sizes": shape, "subsizes": box, "starts": corner, "order": order}
        return _derive(self, arrays.subarray(_layout(self), shape, box, corner, order), "SUBARRAY", given)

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
        size, rank, shape, order = (
            arguments.integer(size),
            arguments.integer(rank),
            arguments.integers(gsizes),
            arguments.integer(order),
        )
        kinds, widths, grid = [arguments.integers(values, len(shape)) for values in (distribs, dargs, psizes)]
        given = {"size": size, "rank": rank, "gsizes": shape, "distribs": kinds, "dargs": widths, "psizes": grid}
        layout = arrays.darray(_layout(self), size, rank, shape, kinds, widths, grid, order)
        return _derive(self, layout, "DARRAY", {**given, "order": order})

    def Create_resized(self: _Self, lb: int, extent: int) -> _Self:
        """Returns the same datatype with another lower bound and extent."""
        lb, extent = arguments.integer(lb), arguments.integer(extent)
        return _derive(self, blocks.resized(_layout(self), lb, extent), "RESIZED", {"lb": lb, "extent": extent})

    Resized = Create_resized


def _layout(datatype: object) -> Layout:
    return specs.state_of_datatype(datatype).layout


def _derive(base: _Self, layout: Layout, combiner: str, given: dict[str, Any]) -> _Self:
    made: _Self = _handles.handle_on(type(base), TypeState(layout, combiner, [specs.state_of_datatype(base)], given))
    return made


def _vector(base: _Self, combiner: str, count: int, blocklength: int, stride: int, unit: int) -> _Self:
    count, blocklength, stride = checked_count(count), blocks.checked_length(blocklength), arguments.integer(stride)
    layout = blocks.vector(_layout(base), count, blocklength, stride * unit)
    return _derive(base, layout, combiner, {"count": count, "blocklength": blocklength, "stride": stride})


def _indexed(base: _Self, combiner: str, unit: int, displacements: Integers, name: str, lengths: Any) -> _Self:
    places = arguments.integers(displacements)
    layout = blocks.indexed(_layout(base), lengths, places, unit)
    return _derive(base, layout, combiner, {name: lengths, "displacements": places})


def checked_count(count: int) -> int:
    if arguments.integer(count) < 0:
        raise error(c.ERR_COUNT, f"{count} is negative")
    return arguments.integer(count)
