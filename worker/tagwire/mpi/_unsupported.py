"""The names of what tagwire lacks. They exist, so that programs import, and a call says what is missing."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from tagwire import _constants as c
from tagwire.mpi._handles import Handle

__all__ = [
    "FILE_NULL",
    "SESSION_NULL",
    "WIN_NULL",
    "Close_port",
    "File",
    "Get_abi_fortran_info",
    "Get_abi_info",
    "Get_hw_resource_info",
    "Lookup_name",
    "Open_port",
    "Publish_name",
    "Register_datarep",
    "Session",
    "Unpublish_name",
    "Win",
]

T = TypeVar("T", bound=type)


class Missing:
    """Stands for a function, method or property."""

    def __init__(self, name: str, area: str, is_property: bool = False) -> None:
        self.name = name
        self.area = area
        self._is_property = is_property
        self.__doc__ = f"Raises NotImplementedError: tagwire does not support {area}."

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"MPI.{self.name} is not available: tagwire does not support {self.area}")

    def __get__(self, instance: object, owner: type) -> "Missing":
        return self() if self._is_property and instance is not None else self


def lacking(area: str, names: str) -> Callable[[T], T]:
    """Gives a class these names, of which those that start with a dot are properties."""

    def add(cls: T) -> T:
        for word in names.split():
            name = word.lstrip(".")
            setattr(cls, name, Missing(f"{cls.__name__}.{name}", area, is_property=name != word))
        return cls

    return add


_ERRORS = " Create_errhandler Get_errhandler Set_errhandler Call_errhandler"
_GROUP_AND_INFO = " Get_group Get_info Set_info .group .group_size .group_rank .info"


@lacking(
    "one-sided communication",
    """Create Allocate Allocate_shared Shared_query Create_dynamic Attach Detach Free tomemory Get_name Set_name
    Get_attr Set_attr Delete_attr Create_keyval Free_keyval Put Get Accumulate Get_accumulate Fetch_and_op
    Compare_and_swap Rput Rget Raccumulate Rget_accumulate Fence Start Complete Post Wait Test Lock Unlock Lock_all
    Unlock_all Flush Flush_all Flush_local Flush_local_all Sync .attrs .flavor .model .name"""
    + _ERRORS
    + _GROUP_AND_INFO,
)
class Win(Handle[None], kind="Win", invalid=c.ERR_WIN):
    """A window. Only null ones exist."""


@lacking(
    "MPI files",
    """Open Close Delete Set_size Preallocate Get_size Get_amode Set_view Get_view Get_type_extent Sync
    Seek Seek_shared Get_position Get_position_shared Get_byte_offset Set_atomicity Get_atomicity
    Read Read_all Read_at Read_at_all Read_shared Read_ordered Iread Iread_all Iread_at Iread_at_all Iread_shared
    Read_all_begin Read_all_end Read_at_all_begin Read_at_all_end Read_ordered_begin Read_ordered_end
    Write Write_all Write_at Write_at_all Write_shared Write_ordered Iwrite Iwrite_all Iwrite_at Iwrite_at_all
    Iwrite_shared Write_all_begin Write_all_end Write_at_all_begin Write_at_all_end Write_ordered_begin
    Write_ordered_end .size .amode .atomicity"""
    + _ERRORS
    + _GROUP_AND_INFO,
)
class File(Handle[None], kind="File", invalid=c.ERR_FILE):
    """A file. Only null ones exist."""


@lacking(
    "sessions",
    """Init Finalize Get_num_psets Get_nth_pset Get_info Get_pset_info Create_group
    Attach_buffer Detach_buffer Flush_buffer Iflush_buffer"""
    + _ERRORS,
)
class Session(Handle[None], kind="Session", invalid=c.ERR_SESSION):
    """A session. Only null ones exist."""


WIN_NULL: Win = Win._define_("WIN_NULL", None)
FILE_NULL: File = File._define_("FILE_NULL", None)
SESSION_NULL: Session = Session._define_("SESSION_NULL", None)

Open_port = Missing("Open_port", "ports")
Close_port = Missing("Close_port", "ports")
Publish_name = Missing("Publish_name", "ports")
Unpublish_name = Missing("Unpublish_name", "ports")
Lookup_name = Missing("Lookup_name", "ports")
Register_datarep = Missing("Register_datarep", "MPI files")
Get_hw_resource_info = Missing("Get_hw_resource_info", "hardware queries")
Get_abi_info = Missing("Get_abi_info", "C libraries that call MPI")
Get_abi_fortran_info = Missing("Get_abi_fortran_info", "C libraries that call MPI")
