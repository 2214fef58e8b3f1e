"""Sizes and times, as people write them."""

import math
import re

LONGEST_SECONDS = 1e9

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_SIZE_UNITS = ("", "KiB", "MiB", "GiB", "TiB")


def parse_size(text: str) -> int:
    """Bytes, from a number with an optional binary unit: 4096, 64K, 1.5MiB."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", text.strip(), re.IGNORECASE)
    if match is None:
        raise ValueError(f"{text!r} is not a size; write one as 4096, 64K or 256MiB")
    size = int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower()))
    if size >= 1 << 62:
        raise ValueError(f"{text} is too large")
    return size


def size_text(nbytes: int) -> str:
    """In the largest unit that it is a whole number of."""
    power = max(each for each in range(len(_SIZE_UNITS)) if not each or (nbytes and nbytes % 1024**each == 0))
    return f"{nbytes // 1024**power}{_SIZE_UNITS[power]}"


def rounded_size(nbytes: int) -> str:
    """Such as "512 B" or "1.5 GiB"."""
    power = min(max(0, nbytes.bit_length() - 1) // 10, len(_SIZE_UNITS) - 1)
    return f"{nbytes / 1024**power:.1f} {_SIZE_UNITS[power]}" if power else f"{nbytes} B"


def parse_duration(text: str) -> float:
    """Seconds, from a number with an optional unit: 90, 30s, 5m, 2h."""
    unit = _UNIT_SECONDS.get(text[-1:].lower())
    try:
        seconds = float(text[:-1]) * unit if unit else float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= LONGEST_SECONDS:
        raise ValueError(f"{text!r} is not a positive number of seconds, or a time such as 30s, 5m or 2h")
    return seconds
