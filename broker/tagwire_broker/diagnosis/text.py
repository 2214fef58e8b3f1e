"""A diagnosis as text for a terminal or a log."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tagwire_broker.diagnosis import words
from tagwire_broker.diagnosis.page import Page
from tagwire_broker.diagnosis.report import Diagnosis, Finding, Group, RankReport, Stack, Unreceived
from tagwire_common.protocol.views import Frame

_ENTRIES_FOR_A_RANK = 4
_FRAMES = 10
_ENDED = ("exited", "dead")
_COLORS = {
    "polling": "33",
    "debugging": "35",
    "deadlock": "1;31",
    "waiting": "1;33",
    "running": "1;32",
    "blocked": "33",
    "stopped": "35",
    "dead": "31",
}


def render(diagnosis: Diagnosis, color: bool = False) -> str:
    page = Page(color)
    page.line((f"{diagnosis.verdict.capitalize()}: ", _COLORS.get(diagnosis.verdict, "1")), (diagnosis.summary, "1"))
    _findings(page, diagnosis)
    if running := [number for number in diagnosis.still_running if diagnosis.ranks[number].state not in _ENDED]:
        page.line()
        page.line(f"The job goes on for now, as {words.ranks_that(running, 'is', 'are')} still running.")
        for way_out in diagnosis.ways_out:
            page.line(f"  Not stuck, as {way_out}.")
    if diagnosis.groups:
        page.heading("Ranks at the end" if diagnosis.verdict == "finished" else "Ranks")
        width = min(16, max(len(group.label) for group in diagnosis.groups))
        for group in diagnosis.groups:
            _group(page, group, width)
    if diagnosis.spawned:
        page.heading("Spawned")
        page.entries(diagnosis.spawned)
    if pending := [line for rank in diagnosis.ranks for line in _pending(rank)]:
        page.heading("Pending")
        page.entries(pending)
    for stack in diagnosis.stacks:
        _stack(page, stack)
    _mistakes(page, diagnosis.findings)
    _unreceived(page, diagnosis.unreceived, diagnosis.findings)
    return page.text()


def render_mistakes(findings: Sequence[Finding], unreceived: Sequence[Unreceived], color: bool = False) -> str:
    """Empty if there are none, and every message was received."""
    page = Page(color)
    _mistakes(page, findings)
    _unreceived(page, unreceived, findings)
    return page.text()


def _mistakes(page: Page, findings: Sequence[Finding]) -> None:
    mistakes = [finding for finding in findings if finding.is_mistake]
    for number, finding in enumerate(mistakes, 1):
        page.heading(f"Mistake {number} of {len(mistakes)}: {finding.message}")
        _grounds(page, finding, advise=True)


def _findings(page: Page, diagnosis: Diagnosis) -> None:
    advised = {""}
    for finding in diagnosis.findings:
        if finding.is_mistake:
            continue
        if finding.message not in diagnosis.summary:
            page.line()
            page.line(("Also: " if diagnosis.verdict != "finished" else "", "1"), finding.message)
        _grounds(page, finding, finding.advice not in advised)
        advised.add(finding.advice)


def _grounds(page: Page, finding: Finding, advise: bool) -> None:
    page.entries(finding.evidence)
    if advise:
        page.line("  ", (finding.advice, "36"))


def _group(page: Page, group: Group, width: int) -> None:
    state = (f"{group.state:<9}", "31" if group.deadlocked else _COLORS.get(group.state, ""))
    lasted = "" if group.seconds is None else f", for {words.duration(group.seconds)}"
    page.line(f"  {group.label:<{width}}  ", state, "  ", "" if group.doing == group.state else group.doing, lasted)
    if group.where:
        page.line(" " * (width + 15), *_frame(group.where))


def _frame(frame: Frame) -> tuple[tuple[str, str], str]:
    inside = "" if frame.function == "<module>" else f" in {frame.function}"
    return (f"{words.place(frame)}{inside}", "2"), f"  {frame.code.strip()}"


def _pending(rank: RankReport) -> Iterator[str]:
    """What the rank's queues hold besides the operations that its call waits for, which are shown already.

    A collective's own messages would only bury the program's.
    """
    waited = {(need.kind, need.context, need.peer, need.tag, need.collective) for need in rank.needs}
    for queue, verb in (("unexpected", "holds unreceived"), ("posted", "has posted"), ("send", "has yet to finish")):
        listed = [entry for entry in rank.pending if entry.queue == queue]
        counts = Counter(
            entry.text
            for entry in listed
            for each in [entry.envelope]
            if (each.kind, each.context, each.peer, each.tag, each.collective) not in waited
            and not (each.collective and queue == "unexpected")
        )
        shown = list(counts.items())[:_ENTRIES_FOR_A_RANK]
        for text, count in shown:
            yield f"rank {rank.rank} {verb}: {f'{count} x ' if count > 1 else ''}{text}"
        more = counts.total() - sum(count for _, count in shown) + rank.depths.get(queue, 0) - len(listed)
        if shown and more > 0:
            yield f"rank {rank.rank} {verb}: {more:,} more"


def _stack(page: Page, stack: Stack) -> None:
    thread = "" if stack.thread == "MainThread" else f", {stack.thread}"
    page.heading(f"Stack of rank {stack.rank}{thread} (most recent call last)")
    if len(stack.frames) > _FRAMES:
        page.line("  ", (f"... {words.plural(len(stack.frames) - _FRAMES, 'outer frame')}", "2"))
    for frame in stack.frames[-_FRAMES:]:
        page.line("  ", (f'File "{frame.file}", line {frame.line}, in {frame.function}', "2"))
        if frame.code:
            page.line("    ", frame.code.strip())


def _unreceived(page: Page, unreceived: Sequence[Unreceived], findings: Sequence[Finding]) -> None:
    if not unreceived or any(finding.cause == "message_not_received" for finding in findings):
        return
    total = sum(each.count for each in unreceived)
    page.heading(f"{words.plural(total, 'message')} {'was' if total == 1 else 'were'} never received")
    detailed = {(each.source, each.dest) for each in unreceived if each.nbytes is not None}
    lines = []
    for each in unreceived:
        line = f"rank {each.source} to rank {each.dest}: "
        if each.nbytes is None:
            line += words.plural(each.count, "more message" if (each.source, each.dest) in detailed else "message")
        else:
            which = f"of {each.collective or 'a partitioned request'}" if each.tag is None else f"with tag {each.tag}"
            line += f"{words.plural(each.count, 'message')} {which} ({words.size(each.nbytes)})"
        lines.append(line)
    page.entries(lines)
    is_explained = any(finding.is_mistake and finding.cause.startswith("collective_") for finding in findings)
    if any(each.collective for each in unreceived) and not is_explained:
        page.line("  ", ("A rank skipped a collective, or entered it as another operation or with another root,", "36"))
        page.line("  ", ("unless a death, a revoke, an interrupt or an error cut it short.", "36"))
