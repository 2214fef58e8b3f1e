"""The types of value that an option can have: how each is typed, checked, shown and described in JSON Schema."""

import math
import os
from collections.abc import Mapping
from typing import Any

from tagwire_common.units import LONGEST_SECONDS, parse_duration, parse_size, size_text


class ValueType:
    metavar = ""
    """What stands for the value in help. A flag that takes no value has none."""
    unit = ""
    is_whole = True
    choices: Mapping[Any, str] = {}
    """If there are few values, each with its words on a form."""
    schema: Mapping[str, float] = {}

    def __call__(self, text: str) -> Any:
        """The value of what was typed after a flag. Raises ValueError."""
        value = self.parse(text)
        self.check(value)
        return value

    def parse(self, text: str) -> Any:
        return text

    def check(self, value: Any, ranks: int | None = None) -> None:
        """Raises ValueError, with words that follow the option's name. `ranks` is the job's size, if that is known."""

    def show(self, value: Any) -> str:
        return str(value)

    def combine(self, earlier: Any, later: Any) -> Any:
        """The value of a flag that is given twice."""
        return later


class Choice(ValueType):
    def __init__(self, choices: Mapping[str, str]) -> None:
        self.choices = choices
        self.metavar = "|".join(choices)

    def check(self, value: str, ranks: int | None = None) -> None:
        if value not in self.choices:
            raise ValueError(f"must be {' or '.join(self.choices)}, not {value!r}")


class Switch(ValueType):
    def __init__(self) -> None:
        self.choices = {False: "No", True: "Yes"}


class WholeNumber(ValueType):
    metavar = "N"

    def __init__(self, least: int, most: int) -> None:
        self._range = range(least, most + 1)
        self._rule = f"must be a whole number from {least} to {most}"
        self.schema = {"minimum": least, "maximum": most}

    def parse(self, text: str) -> int:
        if not text.isdecimal():
            raise ValueError(f"{self._rule}, not {text}")
        return int(text)

    def check(self, value: int, ranks: int | None = None) -> None:
        if value not in self._range:
            raise ValueError(f"{self._rule}, not {value}")


class Size(ValueType):
    metavar = "BYTES"
    unit = "bytes"

    def __init__(self, least: int = 0) -> None:
        self._least = least
        self.schema = {"minimum": least}

    def parse(self, text: str) -> int:
        return parse_size(text)

    def check(self, value: int, ranks: int | None = None) -> None:
        if value < self._least:
            raise ValueError(f"must be at least {size_text(self._least)}, not {size_text(value)}")

    def show(self, value: int) -> str:
        return size_text(value)


class Duration(ValueType):
    """A time that may be zero."""

    metavar = "SECONDS"
    unit = "seconds"
    is_whole = False
    schema: Mapping[str, float] = {"minimum": 0, "maximum": LONGEST_SECONDS}

    def parse(self, text: str) -> float:
        return parse_duration(text)

    def check(self, value: float, ranks: int | None = None) -> None:
        if not 0 <= value <= LONGEST_SECONDS:
            raise ValueError(f"must be from 0 to {LONGEST_SECONDS:.0f} seconds, not {value:g}")

    def show(self, value: float) -> str:
        return f"{value:g}"


class PositiveDuration(Duration):
    schema: Mapping[str, float] = {"exclusiveMinimum": 0}

    def check(self, value: float, ranks: int | None = None) -> None:
        if not 0 < value < math.inf:
            raise ValueError(f"must be a positive number of seconds, not {value:g}")


class RankOrNone(ValueType):
    metavar = "RANK|none"
    schema: Mapping[str, float] = {"minimum": 0}

    def parse(self, text: str) -> int | None:
        if text != "none" and not text.isdecimal():
            raise ValueError(f"give a rank or `none`, not {text!r}; one rank at most can read it")
        return None if text == "none" else int(text)

    def check(self, value: int | None, ranks: int | None = None) -> None:
        if value is not None and not 0 <= value < (ranks or math.inf):
            raise ValueError(f"is out of range: a job{f' of {ranks} ranks' * bool(ranks)} has no rank {value}")


class Text(ValueType):
    """Any text, such as a path. If the option's field is a `bool`, the job learns only whether it was given."""

    def __init__(self, metavar: str) -> None:
        self.metavar = metavar


class Variables(ValueType):
    """`NAME=VALUE` sets a variable, and a bare `NAME` passes on the caller's."""

    metavar = "NAME[=VALUE]"

    def parse(self, text: str) -> dict[str, str]:
        name, equals, value = text.partition("=")
        if not name:
            raise ValueError(f"the variable in {text!r} has no name")
        if not equals and name not in os.environ:
            raise ValueError(f"{name} is not set here; give it a value with {name}=VALUE")
        return {name: value if equals else os.environ[name]}

    def combine(self, earlier: dict[str, str], later: dict[str, str]) -> dict[str, str]:
        return earlier | later
