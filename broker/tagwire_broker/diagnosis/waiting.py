"""The likely cause of waits that are no proven deadlock."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from tagwire_broker.diagnosis import causes, graph, holdups, proof, windows, words
from tagwire_broker.diagnosis.activity import activity, site
from tagwire_broker.diagnosis.holdups import Holdup
from tagwire_broker.diagnosis.job_view import JobView, Rank
from tagwire_broker.diagnosis.report import Cause, Finding
from tagwire_broker.diagnosis.stacks import program_line
from tagwire_common.protocol.views import Frame

_NAMED_RANKS = 3
_NOTABLE_SHARE = 0.1
_SHORTEST_SPAN_SECONDS = 0.9
_PASSING_SECONDS = 0.05


class Explanation(NamedTuple):
    findings: list[Finding]
    awaited: list[int]
    with_stacks: list[int]
    hung: list[int]


def bottlenecks(job: JobView) -> dict[int, list[int]]:
    """The ranks that others wait for and that do not wait themselves, most awaited first, each with its waiters."""
    arrows = {
        rank.number: {peer for wait in rank.stalls for need in wait.needs for peer in graph.awaited(job, rank, need)}
        for rank in job.ranks
    }
    # A rank whose own thread or task waits while it computes is a candidate all the same.
    arrows |= {rank.number: set() for rank in job.ranks if rank.stalls and rank.works_meanwhile}
    candidates = [rank.number for rank in job.ranks if not arrows[rank.number] and not rank.ended]
    return graph.most_awaited(arrows, candidates)


def explain(job: JobView, awaited: dict[int, list[int]]) -> Explanation:
    hung = proof.suspect(job)
    if stalled := [link for number in hung.ranks for link in _stalled_links(job, job.ranks[number])]:
        return Explanation([_stalled(stalled), *_holdups(job, awaited)], list(awaited), list(awaited), hung.ranks)
    suspicions = causes.explain(job, hung)
    loose = [number for number in hung.ranks if job.ranks[number].escape_conditions]
    if suspicions:
        suspicions.insert(0, _unproven(job, suspicions[0], loose))
    slow = None if suspicions else _slow_lately(job)
    if (
        slow is not None
    ):  # It tells more than this instant does, in which a rank that was itself delayed may be awaited.
        awaited = dict.fromkeys(slow.ranks, slow.waiters) | {
            number: waiters for number, waiters in awaited.items() if not _computes(job, job.ranks[number])
        }
    findings = [*suspicions, *_holdups(job, awaited, slow), *_floods(job, awaited)]
    behind_stopped = [
        waiter for number, waiters in awaited.items() if _is_halted(job.ranks[number]) for waiter in waiters
    ]
    return Explanation(
        findings, list(awaited), [*awaited, *loose], sorted({*(hung.ranks if suspicions else ()), *behind_stopped})
    )


def _is_halted(rank: Rank) -> bool:
    return rank.stopped and not rank.debugged_at


def _computes(job: JobView, rank: Rank) -> bool:
    return activity(job, rank).state in ("computing", "blocked", "polling") and not rank.waits_for_the_unknown


def _slow_lately(job: JobView) -> Holdup | None:
    """Over the last seconds. A rank that has since come to wait itself is no longer the cause."""
    times = {
        rank.number: holdups.times_of(rank.now, rank.lately)
        for rank in job.ranks
        if rank.now and rank.lately and rank.lately.telemetry and not rank.ended and not rank.stopped
    }
    seconds = min((each.seconds for each in times.values()), default=0.0)
    slow = holdups.find(times, _NOTABLE_SHARE * seconds) if seconds >= _SHORTEST_SPAN_SECONDS else None
    if slow is None or any(_is_waiting(job.ranks[number]) for number in slow.ranks):
        return None
    return slow if slow.waiters else None


def _is_waiting(rank: Rank) -> bool:
    """Even a slow rank passes through its calls."""
    return (
        bool(rank.stalls) or any(wait.seconds >= _PASSING_SECONDS for wait in rank.waits)
    ) and not rank.works_meanwhile


def _at(places: Iterable[Frame | None]) -> str:
    """Such as " at ring.py:12", if they are all there."""
    distinct = set(map(site, places))
    return f" at {words.place(place)}" if len(distinct) == 1 and (place := distinct.pop()) else ""


def _floods(job: JobView, awaited: dict[int, list[int]]) -> Iterator[Finding]:
    """Slow receivers that hold their senders back."""
    senders: dict[int, set[int]] = {}
    for rank in job.ranks:
        for need in (need for wait in rank.stalls for need in wait.needs):
            if need.peer is not None and need.peer in awaited and causes.over_budget(need):
                senders.setdefault(need.peer, set()).add(rank.number)
    for number in list(senders)[:_NAMED_RANKS]:
        yield causes.flood(job.ranks[number], senders[number], [])


def _stalled_links(job: JobView, receiver: Rank) -> Iterator[tuple[int, int]]:
    """From the ranks whose packets have been on their way since the round before, with none of them taken in."""
    if not (receiver.unmoved and receiver.packets and receiver.earlier):
        return
    for sender in job.ranks:
        if sender.view and sender.earlier:
            taken = receiver.packets.taken[sender.number]
            transferring = any(send.peer == receiver.number and send.state == "moving" for send in sender.view.sends)
            overdue = receiver.earlier.taken[sender.number] == taken < sender.earlier.sent[receiver.number]
            if overdue and not transferring:
                yield sender.number, receiver.number


def _stalled(links: list[tuple[int, int]]) -> Finding:
    ways = [f"from rank {sender} to rank {receiver}" for sender, receiver in sorted(links)]
    return Finding(
        "stalled_link",
        sorted({number for link in links for number in link}),
        f"packets {words.listing(ways)} have been sent, but are not arriving",
        advice="If this lasts, check the network between their workers: firewalls, --advertise and --port-range.",
    )


def ways_out(job: JobView, ranks: list[int]) -> list[str]:
    """Such as "rank 2 has an alarm armed"."""
    alike: dict[str, list[int]] = {}
    for number in ranks:
        for condition in job.ranks[number].escape_conditions:
            alike.setdefault(condition, []).append(number)
    return [f"{'each of ' if numbers[1:] else ''}{words.ranks(numbers)} {way}" for way, numbers in alike.items()]


def _unproven(job: JobView, likely: Finding, loose: list[int]) -> Finding:
    reasons = ways_out(job, loose)
    running = [rank.number for rank in job.ranks if not rank.stalls and not rank.ended]
    if job.carries_on and running and not reasons:
        reasons.append(f"{words.ranks(running)} could still revoke the communicator (--on-failure continue)")
    return Finding(
        "unproven",
        loose or likely.ranks,
        f"not a proven deadlock, as {words.listing(reasons) or 'the ranks have not been seen at rest twice yet'}",
    )


def _holdups(job: JobView, awaited: dict[int, list[int]], slow: Holdup | None = None) -> Iterator[Finding]:
    alike: dict[tuple[str, str], list[Rank]] = {}
    for rank in job.ranks:
        if slow and rank.number in slow.ranks:
            alike.setdefault(("slow", ""), []).append(rank)
        elif rank.stopped or rank.number in awaited or rank.waits_for_the_unknown:
            doing = activity(job, rank)
            alike.setdefault((doing.state, "" if rank.stopped else doing.doing), []).append(rank)
    order = {number: index for index, number in enumerate(awaited)}
    for ranks in sorted(alike.values(), key=lambda ranks: (not ranks[0].stopped, order.get(ranks[0].number, 0))):
        waiters = {waiter for rank in ranks for waiter in awaited.get(rank.number, ())}
        is_slow = slow is not None and ranks[0].number in slow.ranks
        finding = _holdup(job, ranks, waiters, is_slow)
        evidence = [_lately(ranks[0], slow)] if slow and is_slow else []
        yield replace(finding, evidence=evidence + _locks_held(job, finding.ranks))


def _locks_held(job: JobView, holders: list[int]) -> list[str]:
    needs = [need for rank in job.ranks for wait in rank.stalls for need in wait.needs if need.peer in holders]
    return list(dict.fromkeys(line for need in needs for line in windows.holding(job, need)))[:_NAMED_RANKS]


def _lately(rank: Rank, slow: Holdup) -> str:
    assert rank.now is not None
    times = holdups.times_of(rank.now, rank.lately)
    return (
        f"in the last {words.duration(times.seconds)}, rank {rank.number} computed for "
        f"{words.duration(times.computed)}, which is {words.duration(slow.gain)} longer than any that waited"
    )


def _holdup(job: JobView, ranks: list[Rank], waiters: set[int], is_slow: bool) -> Finding:
    numbers = [rank.number for rank in ranks]
    doing = activity(job, ranks[0])
    at = _at(activity(job, rank).where for rank in ranks)
    be, have = ("is", "has") if len(ranks) == 1 else ("are", "have")
    cause: Cause = "slow_rank"
    advice = ""
    if doing.state == "stopped":
        cause, state = "stopped_rank", f"{be} stopped"
        pids = [str(rank.now.pid) for rank in ranks[:_NAMED_RANKS] if rank.now]
        advice = f"Resume it on its host with: kill -CONT {' '.join(pids)}"
    elif doing.state == "debugging":
        cause, state = "debugged_rank", f"{be} being debugged{at}"
    elif doing.state == "unknown":
        cause, state = "unresponsive_rank", f"{be} on a worker that did not answer"
    elif doing.state == "starting":
        state = f"{have} not joined the job yet"
    elif doing.state in ("blocked", "polling") and (is_slow or ranks[0].works_meanwhile):
        state = f"{be} busy{_at(program_line(rank.now) for rank in ranks)}"
    elif doing.state == "polling":
        cause, state = "polling", f"{be} polling{at}"
    elif doing.state == "blocked":
        state = f"{be} in {doing.doing}{at}"
    elif ranks[0].now and ranks[0].now.holds_gil:
        cause, state = "unresponsive_rank", f"{be} {doing.doing}{at}"
    else:
        state = f"{be} busy{at}"
    if not waiters:
        return Finding(cause, numbers, f"{words.ranks(numbers)} {state}", advice=advice)
    message = f"{words.ranks_that(waiters, 'waits', 'wait')} for {words.ranks(numbers)}, which {state}"
    return Finding(cause, numbers, message, advice=advice)
