"""How each operation combines packed items of each datatype."""

from collections.abc import Callable
from typing import Any, NoReturn

from tagwire import _constants as c
from tagwire._datatypes.layouts import Basic, Layout, TypeState
from tagwire._datatypes.regions import memory_of
from tagwire._errors import error
from tagwire._native import handles
from tagwire._native.arithmetic import Reduction, kernel
from tagwire._native.buffers import Buffer
from tagwire.mpi._data.buffer import buffer
from tagwire.mpi._data.datatype import Datatype

UserFunction = Callable[[Any, Any, Any], Any]


def predefined(name: str, datatype: TypeState) -> Reduction:
    """A derived datatype will do, if all of its values (or pairs, for MINLOC and MAXLOC) are alike."""
    layout = datatype.layout
    values = list({(value.kind, value.size): value for value in layout.values}.values())
    item = _pair_in(layout, values) if name in ("MINLOC", "MAXLOC") else values if len(values) == 1 else None
    code = "_".join(f"{value.kind}{value.size}" for value in item or ())
    found = kernel(name, "i1" if code == "S1" else code) if code else None
    if not found:
        raise error(c.ERR_OP, f"MPI.{name} cannot reduce {datatype.name or 'this derived datatype'}")
    return found


def _pair_in(layout: Layout, values: list[Basic]) -> tuple[Basic, Basic] | None:
    """The value and the index, if the layout is nothing but such pairs."""
    if len(values) not in (1, 2) or layout.elements % 2:
        return None
    return layout.alternation if len(values) == 2 else (values[0], values[0])


class CountingFunction:
    """A user's function that is told the number of items, as those written in C are."""

    def apply(self, incoming: buffer, accumulated: buffer, count: int, datatype: Datatype) -> None:
        raise NotImplementedError

    def __call__(self, incoming: Any, accumulated: Any, datatype: Any) -> NoReturn:
        raise TypeError("an operation that C code has made can reduce only buffers")


class UserReduction(Reduction):
    """The function leaves its result in its right operand. It sees copies, laid out as the datatype says."""

    def __init__(self, function: UserFunction, datatype: TypeState) -> None:
        self.itemsize = datatype.layout.size or 1
        self._function, self._datatype = function, datatype

    def combine(self, left: Buffer, right: Buffer, out: Buffer) -> None:
        (incoming, _), (accumulated, result) = self._laid_out(left), self._laid_out(right)
        datatype = handles.allocate(Datatype, self._datatype)
        if isinstance(self._function, CountingFunction):
            self._function.apply(buffer(incoming), buffer(accumulated), left.nbytes // self.itemsize, datatype)
        else:
            self._function(buffer(incoming), buffer(accumulated), datatype)
        out.copy_from(0, result, 0, result.nbytes)

    def _laid_out(self, packed: Buffer) -> tuple[object, Buffer]:
        """Memory for the function, and the items in it."""
        if self._datatype.tile:
            copy = packed.copy(0, packed.nbytes)
            return copy, copy
        layout = self._datatype.layout
        count = packed.nbytes // layout.size
        reach = (count - 1) * layout.extent
        origin = max(-layout.true_lb - min(reach, 0), 0)
        room = memoryview(bytearray(origin + max(layout.true_ub + max(reach, 0), count * layout.extent)))
        items = memory_of(room, True).select(room, origin, 1, count, self._datatype, True)
        items.copy_from(0, packed, 0, items.nbytes)
        return room[origin:], items
