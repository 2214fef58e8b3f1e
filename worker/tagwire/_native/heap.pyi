from collections.abc import Iterable
from types import ModuleType
from typing import Any

def survey() -> tuple[list[Any], list[tuple[Any, Any]], list[dict[str, Any]]]:
    """The objects whose finalizer has yet to run, each weak reference with its callback, and each class's namespace.

    It runs none of their code, and does not see what `gc.freeze` has set aside.
    """

def namespace_of(module: ModuleType) -> dict[str, Any]:
    """Unlike `vars`, it does not make a lazy module load."""

def owns_namespace(module: ModuleType) -> bool:
    """Nothing else refers to the module's namespace, such as a function that was defined in it."""

def finalize_contents(containers: Iterable[object], spared: list[object]) -> None:
    """A full collection in which the references that these objects hold keep nothing alive.

    What only they lead to has its finalizer run and its weak references cleared, as garbage does, but stays in place.
    """

def set_class_attribute(kind: type, name: str, value: object) -> None:
    """Unlike `setattr`, it works on a built-in class."""
