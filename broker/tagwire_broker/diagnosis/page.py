"""Lines of text for a terminal or a log."""

from collections.abc import Sequence

from tagwire_broker.diagnosis import words

_LINES_IN_A_LIST = 12
# File names, source lines and communicator names are the program's own text, and must not steer the terminal.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))} | {9: " "}


class Page:
    def __init__(self, color: bool) -> None:
        self._color = color
        self._lines: list[str] = []

    def line(self, *pieces: str | tuple[str, str]) -> None:
        """Each piece is text, or text with its ANSI style."""
        shown = []
        for piece in pieces:
            text, style = (piece, "") if isinstance(piece, str) else piece
            text = text.translate(_CONTROLS)
            shown.append(f"\x1b[{style}m{text}\x1b[0m" if style and text and self._color else text)
        self._lines.append("".join(shown).rstrip())

    def heading(self, title: str) -> None:
        if self._lines:
            self.line()
        self.line((title, "1"))

    def entries(self, lines: Sequence[str]) -> None:
        for line in lines[:_LINES_IN_A_LIST]:
            self.line("  ", line)
        if len(lines) > _LINES_IN_A_LIST:
            self.line("  ", (f"... and {words.plural(len(lines) - _LINES_IN_A_LIST, 'more line')}", "2"))

    def text(self) -> str:
        return "\n".join(self._lines)
