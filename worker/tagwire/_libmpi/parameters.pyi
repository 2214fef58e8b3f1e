from typing import Any

class Parameter:
    family: Any
    """The class of a handle that is passed in."""

class Prototype:
    inputs: list[Parameter]
    """Each gives an argument of the target."""
    outputs: list[Parameter]
    """Each takes one of its results."""
    words: int
    def __init__(self, kinds: list[str], is_large: bool) -> None: ...
