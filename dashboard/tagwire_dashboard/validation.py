"""Puts what msgspec and FastAPI say about bad input into sentences. Each comes with the field that it is about."""

import re
from collections.abc import Mapping
from typing import Any

from tagwire_common.job_options import FIELDS

_KINDS = {
    "int": "a whole number",
    "float": "a number",
    "number": "a number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
}
_BOUNDS = {">=": "at least", "<=": "at most", ">": "more than", "<": "less than"}
_QUERY_RULES = {
    "missing": "is missing",
    "int_parsing": "must be a whole number",
    "float_parsing": "must be a number",
    "finite_number": "must be a finite number",
    "bool_parsing": "must be true or false",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "less_than": "must be less than {lt}",
    "string_too_long": "may have at most {max_length} characters",
    "too_long": "may be given at most {max_length} times",
    "literal_error": "must be {expected}",
}
_LOCATED = re.compile(r"(?P<fault>.*) - at (?:`key` in )?`\$\.?(?P<path>[^`]*)`", re.DOTALL)
_OF_MSGSPEC = re.compile(r"Expected `|Invalid enum value|Object (?:contains|missing)|(?:Integer value|Number) out of")


def of_query(error: Mapping[str, Any]) -> tuple[str, str]:
    """For one of the errors in FastAPI's RequestValidationError."""
    name = str(error["loc"][1])
    return f"{name} {_QUERY_RULES.get(error['type'], 'is not valid').format_map(error.get('ctx', {}))}", name


def reworded(text: str) -> tuple[str, str | None]:
    """For msgspec's words about a request, also as the broker repeats them. Other text is a sentence already."""
    located = _LOCATED.fullmatch(text)
    fault, path = (located["fault"], located["path"]) if located else (text, "")
    start = _OF_MSGSPEC.search(fault) if located else _OF_MSGSPEC.match(fault)
    if start is None:
        first = fault.removeprefix("the option ").partition(" ")[0]
        return (fault.removeprefix("the option "), first) if first in FIELDS else (fault, None)
    fault = fault[start.start() :]
    field = re.sub(r"\[[^]]*\]", "", path).rpartition(".")[2] or None
    subject = f"each item of {field}" if path.endswith("]") else field or "the request"
    if named := re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", fault, re.DOTALL):
        verb = "has no field named" if named[1] == "contains unknown" else "needs the field"
        return f"{subject} {verb} {named[2]}", named[2]
    return f"{subject} {_rule(fault, field)}", field


def _rule(fault: str, field: str | None) -> str:
    if value := re.fullmatch(r"Invalid enum value (.*)", fault, re.DOTALL):
        choices = FIELDS[field].type.choices if field and field in FIELDS else ()
        return f"must be {' or '.join(choices)}, not {value[1]}" if choices else f"cannot be {value[1]}"
    if length := re.fullmatch(r"Expected `(\w+)` of length ([<>]=) (\d+)", fault):
        if length.group(2, 3) == (">=", "1"):
            return "must not be empty"
        return f"must have {_BOUNDS[length[2]]} {length[3]} {'characters' if length[1] == 'str' else 'items'}"
    if bound := re.fullmatch(r"Expected `\w+` ([<>]=?) (\S+)", fault):
        return f"must be {_BOUNDS[bound[1]]} {bound[2]}"
    if kind := re.match(r"Expected `(\w+)[^`]*`, got", fault):
        return f"must be {_KINDS.get(kind[1], kind[1])}"
    if "out of range" in fault:
        return "is out of range"
    return "does not name a page of the list of jobs" if field == "cursor" else "is not written as it should be"
