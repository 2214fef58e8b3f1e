"""Writes the table of job-options.md from the options' declarations. `make docs` runs it."""

import re
from pathlib import Path

from tagwire_common.job_options import FIELDS, OPTIONS, Option

PAGE = Path(__file__).with_name("job-options.md")


def row(option: Option) -> str:
    flag = f"`{option.flags[0]} {option.type.metavar}".rstrip() + "`"
    others = "".join(f", also `{each}`" for each in option.flags[1:])
    cells = (flag + others, f"`{option.name}`" * (option.name in FIELDS), option.default_text, option.help)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def filled(page: str) -> str:
    table = "| Flag | Field | Default | Meaning |\n|---|---|---|---|\n" + "".join(map(row, OPTIONS.values()))
    return re.sub(r"(?s)(?<=<!-- options -->\n).*(?=<!-- end -->)", lambda _: table, page)


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text()))
