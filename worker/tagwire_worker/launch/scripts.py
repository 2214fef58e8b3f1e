"""Finds what would keep a script from running, where the kernel's or the shell's own error would mislead."""

import os
import re
from collections.abc import Mapping
from itertools import dropwhile

from tagwire_common.programs import SHELLS
from tagwire_worker.launch import command

_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")
_HEAD_BYTES = 512


def why_unrunnable(argv: list[str], env: Mapping[str, str], folder: str) -> str | None:
    """For `SCRIPT ...` and `sh [-eux] SCRIPT ...`, also after `env NAME=VALUE`."""
    if os.path.basename(argv[0]) == "env":
        argv = list(dropwhile(lambda word: "=" in word and not word.startswith("PATH="), argv[1:])) or argv
    is_shell = os.path.basename(argv[0]) in SHELLS
    name = next((word for word in argv[is_shell:] if not re.fullmatch(r"-[eluvx]+", word)), "-")
    if name.startswith("-"):
        return None
    head = _head(os.path.join(folder, name) if is_shell else command.find_command(name, env, folder))
    if head.startswith(_BYTE_ORDER_MARKS):
        return f"{name} starts with a byte order mark (BOM); save it as UTF-8 without one"
    if not head or b"\0" in head:
        return None
    first_line = head.partition(b"\n")[0]
    if first_line.endswith(b"\r"):
        return f"{name} has Windows (CRLF) line endings; convert them with `sed -i 's/\\r$//' {name}`"
    if is_shell:
        return None
    if not (match := re.match(rb"#![ \t]*(\S+)", first_line)):
        return f"{name} does not start with a line such as #!/bin/sh, which names its interpreter"
    interpreter = os.fsdecode(match[1])
    if not os.path.exists(os.path.join(folder, interpreter)):
        return f"{name} names the interpreter {interpreter} in its first line, and there is no such file"
    return None


def _head(path: str | None) -> bytes:
    if path is None or not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return b""
