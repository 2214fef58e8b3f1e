"""A profile as text for a terminal or a log."""

from collections.abc import Sequence

from tagwire_broker.diagnosis import words
from tagwire_broker.diagnosis.page import Page
from tagwire_broker.diagnosis.report import LineProfile, Profile, RankProfile

_RANKS = 16
_LINES = 15
_LONGEST_CODE = 60


def render_profile(profile: Profile, color: bool = False) -> str:
    page = Page(color)
    page.line((f"{profile.summary}.", "1"))
    for holdup in profile.holdups[1:]:
        page.line(f"{holdup.message}.")
    page.heading(f"Time by rank, of {words.duration(profile.seconds)}")
    # In a large job, the ranks that compute the longest and the shortest say the most.
    ordered = sorted(profile.ranks, key=lambda rank: -rank.computing_seconds)
    shown = ordered if len(ordered) <= _RANKS else ordered[: _RANKS // 2] + ordered[-_RANKS // 2 :]
    heads = ["rank", "computing", "waiting", "most for", "sent", "", "received", ""]
    _table(page, heads, [_rank(rank) for rank in sorted(shown, key=lambda rank: rank.rank)], len(ordered), "rank")
    if profile.lines:
        page.heading("Time by line, summed over the ranks")
        heads = ["computing", "waiting", "calls", "sent", "received", "ranks", "line", ""]
        _table(page, heads, list(map(_line, profile.lines[:_LINES])), len(profile.lines), "line", texts_from=5)
    elif not profile.has_lines:
        page.line()
        page.line(("Run the job with --profile to see its lines.", "36"))
    return page.text()


def _rank(rank: RankProfile) -> list[str]:
    return [
        str(rank.rank),
        _seconds(rank.computing_seconds),
        _seconds(rank.waiting_seconds),
        "" if rank.most_awaited is None or not _seconds(rank.waiting_seconds) else f"rank {rank.most_awaited}",
        f"{rank.sent_messages:,}",
        words.size(rank.sent_bytes),
        f"{rank.received_messages:,}",
        words.size(rank.received_bytes),
    ]


def _line(line: LineProfile) -> list[str]:
    code = line.where.code.strip() if line.where else line.call
    return [
        _seconds(line.computing_seconds),
        _seconds(line.waiting_seconds),
        f"{line.calls:,}" if line.calls else "",
        words.size(line.sent_bytes) if line.sent_bytes else "",
        words.size(line.received_bytes) if line.received_bytes else "",
        words.ranks(line.ranks).partition(" ")[2],
        line.place,
        code if len(code) <= _LONGEST_CODE else f"{code[: _LONGEST_CODE - 3]}...",
    ]


def _seconds(seconds: float) -> str:
    return f"{seconds:.3f} s" if seconds >= 0.0005 else ""


def _table(
    page: Page, heads: list[str], rows: Sequence[list[str]], total: int, noun: str, texts_from: int | None = None
) -> None:
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    for row in (heads, *rows):
        cells = [
            cell.rjust(width) if texts_from is None or index < texts_from else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        page.line("  ", ("  ".join(cells).rstrip(), "2" if row is heads else ""))
    if total > len(rows):
        page.line("  ", (f"... and {words.plural(total - len(rows), f'more {noun}')}", "2"))
