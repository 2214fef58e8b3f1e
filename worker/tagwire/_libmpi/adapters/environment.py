"""Starting MPI, hints, attached buffers and error handlers."""

import sys
import weakref
from array import array
from collections.abc import Callable
from typing import Any

from tagwire import _constants as c
from tagwire._datatypes.markers import BUFFER_AUTOMATIC
from tagwire._datatypes.pointers import bytes_from
from tagwire._errors import error
from tagwire._libmpi import failures, memory
from tagwire.mpi import _names as MPI

error_string = failures.error_string
has_initialized = False
"""Whether C did so, and so has MPI_Finalize to call."""


def initialize(required: int = c.THREAD_SINGLE) -> int:
    global has_initialized
    provided, has_initialized = MPI.Init_thread(required), True
    for comm in MPI.COMM_WORLD, MPI.COMM_SELF:
        comm.Set_errhandler(MPI.ERRORS_ARE_FATAL)
    return provided


def same(value: int) -> int:
    return value


def ignore_hint(level: int) -> None:
    """MPI_Pcontrol is for profiling tools, and a library does nothing in it."""


def has_gpu_support() -> bool:
    return False


def free_memory(address: int) -> None:
    MPI.Free_mem(bytes_from(address, 1) if address else None)


def confirm_fortran_info(info: MPI.Info) -> None:
    for key, own in MPI.Get_abi_fortran_info().items():
        if key.endswith("_size") and info.get(key, own) != own:
            raise error(c.ERR_ABI, f"{key} is {own} in tagwire, and cannot be {info[key]}")


def fortran_booleans(size: int, true: int, false: int) -> bool:
    bytes_from(true, size)[:], bytes_from(false, size)[:] = (1).to_bytes(size, sys.byteorder), bytes(size)
    return True


def confirm_fortran_booleans(size: int, true: int, false: int) -> None:
    if [int.from_bytes(bytes_from(each, size), sys.byteorder) for each in (true, false)] != [1, 0]:
        raise error(c.ERR_ABI, "Fortran's .TRUE. is 1 in tagwire, and .FALSE. is 0")


def describe_launch(count: int, arguments: int) -> MPI.Info:
    return MPI.Info.Create_env(memory.texts(arguments, count))


def set_hints(handle: Any, info: MPI.Info) -> None:
    if info:
        handle.Set_info(info)


def get_hint(info: MPI.Info, key: str, longest: int, address: int) -> bool:
    if (value := info.Get(key)) is not None:
        memory.put_text(address, value, longest + 1)
    return value is not None


def get_hint_and_length(info: MPI.Info, key: str, room: int, address: int) -> bool:
    if (value := info.Get(key)) is not None:
        _put_and_measure(value, room, address)
    return value is not None


def measure_hint(info: MPI.Info, key: str) -> tuple[int | None, bool]:
    value = info.Get(key)
    return None if value is None else _length_of(value), value is not None


def name_process_set(session: MPI.Session, info: MPI.Info, number: int, room: int, address: int) -> None:
    _put_and_measure(session.Get_nth_pset(number, info), room, address)


def _put_and_measure(value: str, room: int, address: int) -> None:
    """`room` points to the bytes that there are, and then to those that the whole text needs."""
    memory.put_text(address, value, *memory.integers(room, 1))
    memory.put_integers(room, [_length_of(value) + 1])


def _length_of(value: str) -> int:
    return len(value.encode(errors="surrogateescape"))


def detach(method: Callable[..., Any], *owner: Any) -> tuple[int, int]:
    buffer = method(*owner)
    return MPI.Get_address(buffer), 0 if buffer is None or buffer is BUFFER_AUTOMATIC else len(buffer)


def create_errhandler(create: Callable[..., MPI.Errhandler], function: int) -> MPI.Errhandler:
    return create(lambda handle, code: memory.call(function, array("q", [handle.toint()]), array("i", [code])))


def errhandler_with_state(create: Callable[..., MPI.Errhandler], function: int, destructor: int, state: int) -> Any:
    def react(handle: Any, code: int) -> None:
        memory.call(function, handle.toint(), code, state)

    destroy_with(react, destructor, state)
    return create(react)


def destroy_with(owner: object, destructor: int, state: int) -> None:
    if destructor:
        weakref.finalize(owner, memory.call, destructor, state).atexit = False
