"""The HTML pages. `$root` in them is a link to the dashboard's root."""

from functools import cache
from importlib.resources import files
from string import Template


@cache
def template(name: str) -> Template:
    return Template((files("tagwire_dashboard") / "static" / name).read_text("utf-8"))
