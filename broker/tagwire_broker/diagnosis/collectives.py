"""Collectives that the ranks of a communicator did not all enter alike."""

import math
from collections.abc import Iterator

from tagwire_broker.diagnosis import words
from tagwire_broker.diagnosis.activity import activity, sighting, site
from tagwire_broker.diagnosis.job_view import JobView
from tagwire_broker.diagnosis.proof import DeadlockedSet
from tagwire_broker.diagnosis.report import Finding
from tagwire_common.protocol.views import Collective, Frame

_SAME_ORDER = "Every rank of a communicator must call the same collectives, in the same order, with the same root."
_CALL_FIRST = "A collective can wait for every rank, so no rank may wait for what others only do after it."


def mismatches(job: JobView, deadlocked: DeadlockedSet) -> Iterator[Finding]:
    """The first disagreement on each communicator in which a stuck rank waits: later ones only follow from it."""
    furthest: dict[int, int] = {}
    for needs in deadlocked.hopeless.values():
        for need in needs:
            if need.collective:
                furthest[need.context] = max(furthest.get(need.context, 0), need.collective.number)
    for context, limit in furthest.items():
        yield from _first_mismatch(job, context, limit)


def passed_mismatches(job: JobView, deadlocked: DeadlockedSet) -> Iterator[Finding]:
    """Disagreements that buffering let pass, on communicators where stuck ranks now wait for plain messages."""
    needs = [need for needs in deadlocked.hopeless.values() for need in needs]
    contexts = {need.context for need in needs} - {need.context for need in needs if need.collective}
    for context in [] if job.dead else sorted(contexts):
        yield from _first_mismatch(job, context, math.inf)


def _first_mismatch(job: JobView, context: int, limit: float) -> Iterator[Finding]:
    for number, calls in sorted(job.collectives(context).items()):
        sides: dict[Collective, list[int]] = {}
        for rank, call in sorted(calls.items()):
            sides.setdefault(call, []).append(rank)
        if number <= limit and len(sides) > 1:
            yield _mismatch(job, context, number, sides)
            return


def _mismatch(job: JobView, context: int, number: int, sides: dict[Collective, list[int]]) -> Finding:
    ordered = sorted(sides.items(), key=lambda side: -len(side[1]))
    calls = words.listing([f"{words.ranks(ranks)} called {words.operation(call)}" for call, ranks in ordered], "but")
    roots_only = len({call.operation for call in sides}) == 1
    return Finding(
        "collective_mismatch",
        sorted(rank for ranks in sides.values() for rank in ranks),
        f"the ranks disagree on {'the root of ' if roots_only else ''}collective {number} "
        f"on {job.comm_name(context)}: {calls}",
        [line for call, ranks in ordered for line in _side(job, context, call, ranks)],
        _SAME_ORDER if roots_only else f"{_SAME_ORDER} Look for a branch or a loop in which a rank skips one.",
    )


def _side(job: JobView, context: int, call: Collective, ranks: list[int]) -> Iterator[str]:
    whereabouts: dict[str, list[int]] = {}
    for number in ranks:
        rank = job.ranks[number]
        wait = rank.wait_in(context, call)
        if wait:
            whereabouts.setdefault(f" at {words.place(wait.where)}" if wait.where else "", []).append(number)
        else:
            whereabouts.setdefault(", and exited" if rank.ended or rank.leaving else ", and went on", []).append(number)
    for where, numbers in whereabouts.items():
        yield f"{words.ranks(numbers)} called {words.operation(call)}{where}"


def skips(job: JobView, deadlocked: DeadlockedSet, roots: set[int]) -> tuple[list[Finding], list[Finding]]:
    """Collectives that a rank at the root of the deadlock waits in, and that someone will never enter.

    First those that a rank has passed by, then those that it is held up before, which often have a deeper cause.
    """
    skipped: list[Finding] = []
    unreached: list[Finding] = []
    entered = {
        (need.context, need.collective): None
        for number in sorted(roots)
        for need in deadlocked.hopeless[number]
        if need.collective
    }
    for context, call in entered:
        absent = [job.ranks[number] for number in job.absent(context, call)]
        missing = [rank for rank in absent if rank.number in roots or rank.exited or rank.leaving or rank.finalizing]
        if not missing:
            continue
        inside = [rank for rank in job.ranks if rank.wait_in(context, call)]
        waiting, numbers = [rank.number for rank in inside], [rank.number for rank in missing]
        where = next((wait.where for rank in inside if (wait := rank.wait_in(context, call))), None)
        behind = all(_precedes(site(activity(job, rank).where), site(where)) for rank in missing)
        verbs = ("has not reached it", "have not reached it") if behind else ("skipped it", "skipped it")
        instead = words.ranks_that(numbers, *verbs)
        if all(rank.exited or rank.leaving for rank in missing):
            instead = f"{words.ranks(numbers)} exited without calling it"
        elif len(missing) == 1:
            instead += f" and is in {activity(job, missing[0]).doing}"
        finding = Finding(
            "collective_skipped",
            sorted({*waiting, *numbers}),
            f"{words.ranks_that(waiting, 'waits', 'wait')} in {words.operation(call)} on {job.comm_name(context)}, "
            f"but {instead}",
            [*sighting(job, inside), *sighting(job, missing)],
            _CALL_FIRST if behind else _SAME_ORDER,
        )
        (unreached if behind else skipped).append(finding)
    return skipped, unreached


def _precedes(first: Frame | None, second: Frame | None) -> bool:
    """On an earlier line of the same function."""
    if first is None or second is None:
        return False
    return (first.file, first.function) == (second.file, second.function) and first.line < second.line
