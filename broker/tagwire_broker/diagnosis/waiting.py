"""The likely cause of waits that are no proven deadlock."""

from collections.abc import Iterator

from tagwire_broker.diagnosis import causes, graph, proof, words
from tagwire_broker.diagnosis.activity import activity, site
from tagwire_broker.diagnosis.job_view import JobView, Rank
from tagwire_broker.diagnosis.report import Cause, Finding

_NAMED_RANKS = 3


def bottlenecks(job: JobView) -> dict[int, list[int]]:
    """The ranks that others wait for and that do not wait themselves, most awaited first, each with its waiters."""
    arrows = {
        rank.number: {peer for wait in rank.stalls for need in wait.needs for peer in graph.awaited(job, rank, need)}
        for rank in job.ranks
    }
    candidates = [rank.number for rank in job.ranks if not arrows[rank.number] and not rank.ended]
    return graph.most_awaited(arrows, candidates)


def explain(job: JobView, awaited: dict[int, list[int]]) -> tuple[list[Finding], list[int]]:
    """The findings, and the ranks whose stacks are worth showing."""
    deadlocked = proof.suspect(job)
    if stalled := [link for number in deadlocked.ranks for link in _stalled_links(job, job.ranks[number])]:
        return [_stalled(stalled), *_holdups(job, awaited)], list(awaited)
    suspicions = causes.explain(job, deadlocked)
    loose = [number for number in deadlocked.ranks if job.ranks[number].escape_conditions]
    if suspicions:
        suspicions.insert(0, _unproven(job, suspicions[0], loose))
    if findings := [*suspicions, *_holdups(job, awaited), *_floods(job, awaited)]:
        return findings, [*awaited, *loose]
    polling = [rank for rank in job.ranks if rank.polling]
    return [_polling(job, polling)] if polling else [], [rank.number for rank in polling]


def _polling(job: JobView, ranks: list[Rank]) -> Finding:
    """`iprobe` leaves nothing posted, so whom they wait for is not known."""
    numbers = [rank.number for rank in ranks]
    message = f"{words.ranks_that(numbers, 'is', 'are')} polling{_at(job, ranks)}, and no message comes"
    return Finding("polling", numbers, message)


def _at(job: JobView, ranks: list[Rank]) -> str:
    """Such as " at ring.py:12", if they are all there."""
    places = {site(activity(job, rank).where) for rank in ranks}
    return f" at {words.place(place)}" if len(places) == 1 and (place := places.pop()) else ""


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


def _holdups(job: JobView, awaited: dict[int, list[int]]) -> Iterator[Finding]:
    alike: dict[tuple[str, str], list[Rank]] = {}
    for rank in job.ranks:
        if rank.stopped or rank.number in awaited or rank.waits_for_the_unknown:
            doing = activity(job, rank)
            alike.setdefault((doing.state, "" if rank.stopped else doing.doing), []).append(rank)
    order = {number: index for index, number in enumerate(awaited)}
    for ranks in sorted(alike.values(), key=lambda ranks: (not ranks[0].stopped, order.get(ranks[0].number, 0))):
        waiters = {waiter for rank in ranks for waiter in awaited.get(rank.number, ())}
        yield _holdup(job, ranks, waiters)


def _holdup(job: JobView, ranks: list[Rank], waiters: set[int]) -> Finding:
    numbers = [rank.number for rank in ranks]
    doing = activity(job, ranks[0])
    at = _at(job, ranks)
    be, have = ("is", "has") if len(ranks) == 1 else ("are", "have")
    cause: Cause = "slow_rank"
    advice = ""
    if doing.state == "stopped":
        cause, state = "stopped_rank", f"{be} stopped"
        pids = [str(rank.now.pid) for rank in ranks[:_NAMED_RANKS] if rank.now]
        advice = f"Resume it on its host with: kill -CONT {' '.join(pids)}"
    elif doing.state == "unknown":
        cause, state = "unresponsive_rank", f"{be} on a worker that did not answer"
    elif doing.state == "starting":
        state = f"{have} not joined the job yet"
    elif doing.state == "blocked":
        state = f"{be} in {doing.doing}{at}"
    elif ranks[0].now and ranks[0].now.holds_gil:
        cause, state = "unresponsive_rank", f"{be} {doing.doing}{at}"
    else:
        state = f"{be} {'polling' if ranks[0].polling else 'busy'}{at}"
    if not waiters:
        return Finding(cause, numbers, f"{words.ranks(numbers)} {state}", advice=advice)
    message = f"{words.ranks_that(waiters, 'waits', 'wait')} for {words.ranks(numbers)}, which {state}"
    return Finding(cause, numbers, message, advice=advice)
