"""Makes a user's text safe to show, store or send."""


def printable(text: str, *, encoding: str = "utf-8", one_line: bool = False, most_bytes: int | None = None) -> str:
    """Writes as an escape whatever `encoding` lacks, such as the bytes of a file's name that are not UTF-8.

    `one_line` also escapes line breaks and all else that a terminal would obey. `most_bytes` cuts the result short.
    """
    text = text[:most_bytes]
    if one_line and not text.isprintable():
        text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    return text.encode(encoding, "backslashreplace")[:most_bytes].decode(encoding, "ignore")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
