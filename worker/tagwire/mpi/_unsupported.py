"""The names of what tagwire lacks. They exist, so that programs import, and a call says what is missing."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

__all__: list[str] = []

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
