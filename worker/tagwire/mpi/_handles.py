"""What all MPI objects share. Each is a handle: copies of it refer to one state, and a null handle to none.

Programs subclass these classes, so their private names end in an underscore too, as those of `enum` and `ctypes` do.
"""

from operator import index
from typing import Any, ClassVar, Generic, Self, TypeVar

from tagwire import _abi
from tagwire._errors import error
from tagwire._native import handles
from tagwire._native.handles import HandleFields

State = TypeVar("State")
H = TypeVar("H", bound="Handle[Any]")


class Family:
    """One kind of handle."""

    def __init__(self, root: type["Handle[Any]"], name: str, invalid: int) -> None:
        self.root = root
        self.name = name
        self.invalid = invalid
        self.null: Any = None

    def constant_for(self, state: object) -> Any:
        return self.null if state is None else handles.constant_for(state)


class _Signature:
    """Shows a class's one argument under its family's name. A subclass with a constructor of its own shows that."""

    def __get__(self, handle: object, cls: Any) -> object:
        from inspect import Parameter, Signature

        if cls.__new__ is not Handle.__new__ or cls.__init__ is not object.__init__ or not hasattr(cls, "_family_"):
            return None
        return Signature([Parameter(cls._family_.name.lower(), Parameter.POSITIONAL_OR_KEYWORD, default=None)])


class Handle(HandleFields, Generic[State]):
    __signature__ = _Signature()
    _family_: ClassVar[Family]
    _null_: ClassVar[int]
    """The number of its family's null handle."""
    _state_: State | None
    _constant_ = ""
    """Its name in the MPI module, if it is one of the module's own objects."""

    def __init_subclass__(cls, kind: str = "", invalid: int = 0, **kwargs: Any) -> None:
        """A class that gives `kind` starts a family. `invalid` is the error class for using its null handle."""
        super().__init_subclass__(**kwargs)
        if kind:
            cls._family_ = Family(cls, kind, invalid)
            cls._null_ = _abi.HANDLES[f"{kind.upper()}_NULL"]

    def __new__(cls, handle: Any = None, /, **named: Any) -> Self:
        """The argument may be given by the family's name, as in `Group(group=other)`."""
        self = super().__new__(cls)
        if named:
            handle = named.pop(cls._family_.name.lower(), handle)
        if named:
            raise TypeError(f"{cls.__name__}() got an unexpected keyword argument {next(iter(named))!r}")
        if handle is None:
            handles.refer(self, None)
        else:
            self._share_(cls._expect_(handle))
        return self

    @classmethod
    def _of_(cls, state: State | None) -> Self:
        made: Self = handle_on(cls, state)
        return made

    @classmethod
    def _define_(cls, name: str, state: State | None) -> Self:
        self = cls._of_(None)
        self._constant_ = name
        handles.define(self, state, _abi.HANDLES[name])
        if state is None:
            _family_of(cls).null = self
        return self

    @classmethod
    def _expect_(cls, handle: object) -> Any:
        if not isinstance(handle, cls._family_.root):
            raise TypeError(f"expected an MPI.{cls._family_.name}, not {type(handle).__name__}")
        return handle

    @classmethod
    def _state_of_(cls, handle: object) -> State:
        """The state behind an argument that must be a live handle of this family."""
        state: State = cls._expect_(handle)._live_()
        return state

    def _share_(self, other: Self) -> None:
        handles.share(self, other)

    def _live_(self) -> State:
        state: State = live(self)
        return state

    def _is_builtin_(self) -> bool:
        return _family_of(self).constant_for(handles.state_of(self)) is not None

    def _refuse_builtin_(self) -> None:
        self._live_()
        if self._is_builtin_():
            raise error(self._family_.invalid, f"a predefined {self._family_.name} cannot be freed")

    def Free(self) -> None:
        """Frees the object, and makes this handle null."""
        live(self)
        handles.release(self)

    def free(self) -> None:
        """Like `Free`, but harmless on null and predefined handles."""
        if self._is_builtin_():
            handles.release(self)
        else:
            self.Free()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, self._family_.root):
            return NotImplemented
        return self._state_ is other._state_

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self._constant_:
            return self._constant_
        if (constant := self._family_.constant_for(self._state_)) is not None:
            return _copy_as, (type(self), constant), self._user_attributes_()
        return *self._recipe_(), self._user_attributes_()

    def _recipe_(self) -> tuple[Any, tuple[Any, ...]]:
        """A function and arguments that make an equivalent object in another process."""
        raise ValueError(f"cannot serialize this {type(self).__name__}: it has a meaning only in its own process")

    def _user_attributes_(self) -> dict[str, Any] | None:
        return {name: value for name, value in vars(self).items() if not hasattr(self._family_.root, name)} or None

    def toint(self) -> int:
        """A number for this object, which `fromint` takes back. A predefined object's is the one in MPICH."""
        return handles.number_of(self)

    @classmethod
    def fromint(cls, arg: int, /) -> Self:
        """Returns the object that `toint` gave this number for."""
        family, number = _family_of(cls), arg if type(arg) is int else index(arg)
        handle = family.null if number == cls._null_ else handles.find(number) if number >> 31 in (0, -1) else None
        if not isinstance(handle, family.root):
            raise error(family.invalid, f"no {family.name} has the number {arg}")
        found: Self = plain_copy(handle)
        return found

    def py2f(self) -> int:
        """Returns the object's Fortran handle."""
        return handles.number_of(self)

    @classmethod
    def f2py(cls, arg: int) -> Self:
        """Returns the object that has this Fortran handle."""
        return cls.fromint(arg)

    @property
    def handle(self) -> int:
        """A number that stands for the object in this process."""
        return handles.number_of(self) & 0xFFFF_FFFF_FFFF_FFFF

    @classmethod
    def fromhandle(cls, handle: int) -> Self:
        """Returns the object that has this `handle`."""
        number = index(handle)
        return cls.fromint(number if number >> 64 else _signed(number & 0xFFFF_FFFF))

    def _plain_class_(self) -> type[Any]:
        """The MPI module's own class for this object, whatever subclass the handle has."""
        return self._family_.root


_plain_new = Handle.__new__


def handle_on(cls: Any, state: object) -> Any:
    """As in mpi4py, a subclass's `__new__` runs, and its `__init__` does not."""
    if cls.__new__ is _plain_new:
        return handles.allocate(cls, state)
    handle = cls.__new__(cls)
    handles.refer(handle, state)
    return handle


def live(handle: Any) -> Any:
    state = handles.state_of(handle)
    if state is None or state is NotImplemented:
        raise error(handle._family_.invalid, f"this {handle._family_.name} is null, or has been freed")
    return state


def plain_copy(handle: Any) -> Any:
    return handles.copy_of(handle._plain_class_(), handle)


def _family_of(handle: Any) -> Family:
    family: Family = handle._family_
    return family


def _signed(number: int) -> int:
    return number - 0x1_0000_0000 if number >= 0x8000_0000 else number


def live_communicator(comm: object) -> Any:
    """The state behind an argument, for the modules that Comm itself is built on."""
    if not isinstance(comm, Handle) or comm._family_.name != "Comm":
        raise TypeError(f"expected an MPI.Comm, not {type(comm).__name__}")
    return comm._live_()


def _copy_as(cls: type[H], handle: H) -> H:
    copy = cls._of_(None)
    copy._share_(handle)
    return copy
