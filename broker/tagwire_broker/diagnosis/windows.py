"""Deadlocks in which ranks wait for the locks and epochs of windows."""

from collections.abc import Iterator

from tagwire_broker.diagnosis import graph, words
from tagwire_broker.diagnosis.activity import activity
from tagwire_broker.diagnosis.job_view import JobView
from tagwire_broker.diagnosis.proof import DeadlockedSet
from tagwire_broker.diagnosis.report import Finding
from tagwire_common.protocol.views import Envelope

_LISTED = 8
_SPELLED_OUT = 3


def lock_findings(job: JobView, deadlocked: DeadlockedSet, roots: set[int]) -> Iterator[Finding]:
    """Cycles of locks, and then holders that are stuck in something else."""
    waits = {
        number: {need.peer: need for need in needs if need.lock and need.peer is not None}
        for number, needs in deadlocked.hopeless.items()
    }
    for component in graph.closed_sets({number: list(blockers) for number, blockers in waits.items() if blockers}):
        first = component[0]
        if cycle := graph.shortest_cycle(waits, first):
            steps = zip(cycle, [*cycle[1:], cycle[0]], strict=True)
            yield _cycle(job, component, [(number, waits[number][after]) for number, after in steps])
            continue
        waiters = {number: blockers[first] for number, blockers in waits.items() if first in blockers}
        if not roots.isdisjoint(waiters):
            yield _unreleased(job, first, waiters)


def _cycle(job: JobView, component: list[int], steps: list[tuple[int, Envelope]]) -> Finding:
    several = len({need.context for _, need in steps}) > 1
    lines = [
        f"rank {number} waits for {words.lock(need, None, job.comm_name(need.context) * several)}"
        for number, need in steps
    ]
    more = [f"and so on, through {words.plural(len(lines), 'rank')}"] if lines[_SPELLED_OUT:] else []
    return Finding(
        "lock_cycle",
        component,
        "lock cycle: " + "; ".join(lines[:_SPELLED_OUT] + more),
        [line for _, need in steps[:_LISTED] for line in holding(job, need)],
        "Take the locks in the same order on every rank, or hold only one at a time.",
    )


def _unreleased(job: JobView, holder: int, waiters: dict[int, Envelope]) -> Finding:
    need, rank = next(iter(waiters.values())), job.ranks[holder]
    doing = activity(job, rank)
    if rank.is_through:
        state = "but that rank has called Finalize" if rank.finalizing else "but that rank's program has ended"
    else:
        state = f"but that rank is in {doing.doing}" + (f" at {words.place(doing.where)}" if doing.where else "")
    wanted = words.lock(need, None, job.comm_name(need.context))
    return Finding(
        "lock_not_released",
        sorted({holder, *waiters}),
        f"{words.ranks_that(waiters, 'waits', 'wait')} for {wanted}, {state}",
        list(holding(job, need)),
        "Release the lock on every path, and before any call that waits for other ranks.",
    )


def holding(job: JobView, need: Envelope) -> Iterator[str]:
    """Such as "rank 0 took the lock on rank 2 of results at farm.py:12"."""
    if need.lock and need.lock.is_held:
        which, where = f"the lock on rank {need.lock.target} of {job.comm_name(need.context)}", need.lock.taken_at
        yield f"rank {need.peer} took {which} at {words.place(where)}" if where else f"rank {need.peer} holds {which}"
