"""From a row of the table to the function that it calls, and the order of that function's arguments."""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from inspect import getattr_static
from typing import Any, NamedTuple

from tagwire._libmpi import failures, table
from tagwire._libmpi.parameters import Parameter, Prototype
from tagwire.mpi import _names as MPI

_WITH_ERROR_HANDLERS = (MPI.Comm, MPI.Win, MPI.File, MPI.Session)


class Plan(NamedTuple):
    function: Callable[..., Any]
    inputs: list[Parameter]
    outputs: list[Parameter]
    required: Any
    """The kind of communicator that the first argument must be, unless any will do."""
    owner: int
    """The argument whose error handler is in charge, or -1."""


_entries = cache(table.entries)


def plan_for(name: str) -> Plan:
    kinds, target = _entries()[name]
    if not target:
        return Plan(partial(failures.refuse_unsupported, name), [], [], None, -1)
    prototype = Prototype(kinds, name.endswith("_c"))
    target, _, order = target.rstrip(")").partition("(")
    adapter, _, called = target.rpartition(":")
    function, cls = _resolve(called)
    inputs = prototype.inputs
    if order:
        inputs = [inputs[int(place)] for place in order.split(",")]
    elif cls is not None:
        receivers = [each for each in inputs if each.family and issubclass(cls, each.family)]
        inputs = sorted(inputs, key=lambda each: each not in receivers[:1])
    owners = [place for place, each in enumerate(inputs) if each.family in _WITH_ERROR_HANDLERS]
    required = cls if cls is not None and cls is not MPI.Comm and issubclass(cls, MPI.Comm) else None
    function = partial(_resolve(adapter)[0], function) if adapter else function
    return Plan(function, inputs, prototype.outputs, required, -1 if name == "MPI_File_open" else [*owners, -1][0])


def _resolve(target: str) -> tuple[Any, Any]:
    """The function, and the class of its `self` if it has one."""
    place, _, name = target.partition(".")
    if place == "MPI":
        return getattr(MPI, name), None
    if place.islower():
        return getattr(import_module(f"tagwire._libmpi.adapters.{place}"), name), None
    cls = getattr(MPI, place)
    member = getattr_static(cls, name)
    if isinstance(member, classmethod):
        return getattr(cls, name), None
    return member.fget if isinstance(member, property) else member, cls
