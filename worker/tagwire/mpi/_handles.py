"""What all MPI objects share. Each is a handle: copies of it refer to one state, and a null handle to none."""

from itertools import count
from operator import index
from typing import Any, ClassVar, Generic, Self, TypeVar

from tagwire.mpi._errors import error

State = TypeVar("State")
H = TypeVar("H", bound="Handle[Any]")


class Family:
    """One kind of handle, and the numbers that those converted to integers were given."""

    def __init__(self, root: type["Handle[Any]"], name: str, invalid: int) -> None:
        self.root = root
        self.name = name
        self.invalid = invalid
        self.handles: dict[int, Handle[Any]] = {}
        self.numbers: dict[int, int] = {}
        self._counter = count()

    def enter(self, handle: "Handle[Any]") -> int:
        number = self.numbers[id(handle._state)] = next(self._counter)
        self.handles[number] = handle
        return number

    def forget(self, state: object) -> None:
        if id(state) in self.numbers and self.constant_for(state) is None:
            del self.handles[self.numbers.pop(id(state))]

    def constant_for(self, state: object) -> "Handle[Any] | None":
        handle = self.handles.get(self.numbers.get(id(state), -1))
        return handle if handle is not None and handle._constant else None


class Handle(Generic[State]):
    _family: ClassVar[Family]
    _state: State | None = None
    _constant = ""
    """Its name in the MPI module, if it is one of the module's own objects."""

    def __init_subclass__(cls, kind: str = "", invalid: int = 0, **kwargs: Any) -> None:
        """A class that gives `kind` starts a family. `invalid` is the error class for using its null handle."""
        super().__init_subclass__(**kwargs)
        if kind:
            cls._family = Family(cls, kind, invalid)

    def __new__(cls, handle: Any = None, /, **named: Any) -> Self:
        """The argument may be given by the family's name, as in `Group(group=other)`."""
        self = super().__new__(cls)
        if named:
            handle = named.pop(cls._family.name.lower(), handle)
        if named:
            raise TypeError(f"{cls.__name__}() got an unexpected keyword argument {next(iter(named))!r}")
        if handle is not None:
            self._share(cls._expect(handle))
        return self

    @classmethod
    def _of(cls, state: State | None) -> Self:
        """A handle on `state`. As in mpi4py, a subclass's `__new__` runs, and its `__init__` does not."""
        self = cls.__new__(cls)
        self._refer(state)
        return self

    @classmethod
    def _define(cls, name: str, state: State | None) -> Self:
        self = cls._of(state)
        self._constant = name
        cls._family.enter(self)
        return self

    @classmethod
    def _expect(cls, handle: object) -> Any:
        if not isinstance(handle, cls._family.root):
            raise TypeError(f"expected an MPI.{cls._family.name}, not {type(handle).__name__}")
        return handle

    @classmethod
    def _state_of(cls, handle: object) -> State:
        """The state behind an argument that must be a live handle of this family."""
        state: State = cls._expect(handle)._live()
        return state

    def _refer(self, state: State | None) -> None:
        self._state = state

    def _share(self, other: Self) -> None:
        self._refer(other._state)

    def _live(self) -> State:
        if self._state is None:
            raise error(self._family.invalid, f"this {self._family.name} is null, or has been freed")
        return self._state

    def _is_builtin(self) -> bool:
        return self._family.constant_for(self._state) is not None

    def _release(self) -> None:
        if not self._constant:
            self._family.forget(self._state)
            self._refer(None)

    def _refuse_builtin(self) -> None:
        self._live()
        if self._is_builtin():
            raise error(self._family.invalid, f"a predefined {self._family.name} cannot be freed")

    def Free(self) -> None:
        """Frees the object, and makes this handle null."""
        self._live()
        self._release()

    def free(self) -> None:
        """Like `Free`, but harmless on null and predefined handles."""
        if self._is_builtin():
            self._release()
        else:
            self.Free()

    def __bool__(self) -> bool:
        return self._state is not None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, self._family.root):
            return NotImplemented
        return self._state is other._state

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self._constant:
            return self._constant
        if (constant := self._family.constant_for(self._state)) is not None:
            return _copy_as, (type(self), constant), self._user_attributes()
        return *self._recipe(), self._user_attributes()

    def _recipe(self) -> tuple[Any, tuple[Any, ...]]:
        """A function and arguments that make an equivalent object in another process."""
        raise ValueError(f"cannot serialize this {type(self).__name__}: it has a meaning only in its own process")

    def _user_attributes(self) -> dict[str, Any] | None:
        return {name: value for name, value in vars(self).items() if not hasattr(self._family.root, name)} or None

    def toint(self) -> int:
        """A number for this object, which `fromint` takes back. It means nothing to a C or Fortran library."""
        number = self._family.numbers.get(id(self._state))
        return self._family.enter(self._plain_copy()) if number is None else number

    @classmethod
    def fromint(cls, arg: int, /) -> Self:
        handle = cls._family.handles.get(index(arg))
        if handle is None:
            raise error(cls._family.invalid, f"no {cls._family.name} has the number {arg}")
        copy: Self = handle._plain_copy()  # type: ignore[assignment]
        return copy

    def py2f(self) -> int:
        return self.toint()

    @classmethod
    def f2py(cls, arg: int) -> Self:
        return cls.fromint(arg)

    @property
    def handle(self) -> int:
        return self.toint() + 1  # programs take a handle of 0 for a null pointer

    @classmethod
    def fromhandle(cls, handle: int) -> Self:
        if index(handle) - 1 not in cls._family.handles:
            raise error(cls._family.invalid, f"{handle} is not the handle of any {cls._family.name}")
        return cls.fromint(handle - 1)

    def _plain_class(self) -> type[Any]:
        """The MPI module's own class for this object, whatever subclass the handle has."""
        return self._family.root

    def _plain_copy(self) -> Self:
        copy: Self = _copy_as(self._plain_class(), self)
        return copy


def _copy_as(cls: type[H], handle: H) -> H:
    copy = cls._of(None)
    copy._share(handle)
    return copy
