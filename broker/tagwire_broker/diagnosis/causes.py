"""Names the causes of a deadlock, the most telling first."""

from collections.abc import Iterator

from msgspec.structs import replace

from tagwire_broker.diagnosis import caught, collectives, graph, windows, words
from tagwire_broker.diagnosis.job_view import JobView, Rank
from tagwire_broker.diagnosis.near_miss import near_misses
from tagwire_broker.diagnosis.proof import DeadlockedSet
from tagwire_broker.diagnosis.report import Finding
from tagwire_common.limits import DEFAULT_EAGER_LIMIT
from tagwire_common.protocol.views import LAST_PREADY, Envelope

_EACH_CAUSE = 3
_SPELLED_OUT = 4
_PAIRED_EPOCHS = (
    "Start waits for the Post of each of its targets, and Wait for the Complete of each origin. "
    "A rank that is both calls Post, Start, Complete and Wait in that order."
)


def explain(job: JobView, deadlocked: DeadlockedSet) -> list[Finding]:
    # A rank in Finalize waits for everybody, as does one that serves a window at its exit. That explains nothing.
    telling = {
        number: [need for need in needs if need.kind != "exposure"]
        for number, needs in deadlocked.hopeless.items()
        if not job.ranks[number].finalizing
    }
    deadlocked = DeadlockedSet({number: needs for number, needs in telling.items() if needs})
    arrows = {number: _stuck_peers(job, deadlocked, number) for number in deadlocked.ranks}
    components = graph.closed_sets(arrows)
    abandoned = [
        (job.ranks[number], need) for number in deadlocked.ranks for need in _abandoned(job, deadlocked, number)
    ]
    roots = {number for component in components for number in component} | {rank.number for rank, _ in abandoned}

    locks = list(windows.lock_findings(job, deadlocked, roots))
    locked = {number for finding in locks for number in finding.ranks}
    mismatches = list(collectives.mismatches(job, deadlocked))
    floods = list(_floods(job, deadlocked, roots))
    flooded = {number for finding in floods for number in finding.ranks}
    skips, unreached = ([], []) if mismatches else collectives.skips(job, deadlocked, roots - flooded - locked)
    explained = {number for finding in (*locks, *mismatches, *floods, *skips, *unreached) for number in finding.ranks}
    likely, possible = near_misses(job, deadlocked, roots - flooded)
    departures = list(
        _departures(job, [each for each in abandoned if not (each[1].lock or (each[1].collective and explained))])
    )
    explained.update(number for finding in departures for number in finding.ranks)
    cycles = [_cycle(job, deadlocked, arrows, component) for component in components if explained.isdisjoint(component)]
    # A cycle that follows from a near miss is not mended by reordering calls.
    missed = {number for finding in likely for number in finding.ranks}
    cycles = [cycle if missed.isdisjoint(cycle.ranks) else replace(cycle, advice="") for cycle in cycles]
    unreached = [] if likely or skips else unreached
    passed = list(collectives.passed_mismatches(job, deadlocked))
    kinds = (locks, mismatches, floods, likely, skips, departures, cycles, unreached, passed, possible)
    found = [finding for findings in kinds for finding in _abridged(findings)]
    involved = [*deadlocked.ranks, *(number for finding in found for number in finding.ranks)]
    return found and [found[0], *caught.findings(job, involved), *found[1:]]


def _abridged(findings: list[Finding]) -> list[Finding]:
    """The same mistake is often made by many ranks at once."""
    if len(findings) <= _EACH_CAUSE:
        return findings
    first, rest = findings[0], sorted({number for finding in findings[1:] for number in finding.ranks})
    likewise = f"likewise {words.plural(len(findings) - 1, 'more time')}, among {words.ranks(rest)}"
    return [
        Finding(first.cause, sorted({*first.ranks, *rest}), first.message, [*first.evidence, likewise], first.advice)
    ]


def _peers(job: JobView, number: int, need: Envelope) -> list[int]:
    return graph.awaited(job, job.ranks[number], need) if need.peer is None else [need.peer]


def _stuck_peers(job: JobView, deadlocked: DeadlockedSet, number: int) -> list[int]:
    peers = {peer for need in deadlocked.hopeless[number] for peer in _peers(job, number, need)}
    return sorted(peers & deadlocked.hopeless.keys())


def _abandoned(job: JobView, deadlocked: DeadlockedSet, number: int) -> list[Envelope]:
    """The rank's operations whose every possible partner has gone."""
    return [
        need
        for need in deadlocked.hopeless[number]
        if all(job.ranks[peer].is_through for peer in _peers(job, number, need))
    ]


def _wish(need: Envelope, *, several: bool = False) -> str:
    """What a rank does, such as "waits for tag 7 from rank 0"."""
    waits = "wait" if several else "waits"
    if need.kind == "agree":
        return f"{waits} for the others in agree"
    if need.collective:
        return f"{waits} in {words.operation(need.collective)} for {words.peer(need.peer)}"
    if need.lock:
        return f"{waits} for {words.lock(need)}"
    if need.kind == "epoch":
        return f"{waits} for {words.peer(need.peer)} to call {need.part}"
    if need.kind == "port":
        return f"{waits} at a port for some rank to call {need.part}"
    if need.kind == "send":
        return f"{waits} for {words.peer(need.peer)} to receive {words.tag(need)}"
    return f"{waits} for {'a message' if need.tag is None else words.tag(need)} from {words.peer(need.peer)}"


def _departures(job: JobView, abandoned: list[tuple[Rank, Envelope]]) -> Iterator[Finding]:
    alike: dict[str, tuple[Envelope, list[int]]] = {}
    for rank, need in abandoned:
        alike.setdefault(_wish(need), (need, []))[1].append(rank.number)
    for need, waiting in alike.values():
        gone = [job.ranks[peer] for peer in _peers(job, waiting[0], need)]
        if need.peer is None:
            who = "other rank" if waiting[0] in job.sources(need.context, waiting[0]) else "rank in the remote group"
            ending = f"but every {who} of {job.comm_name(need.context)} has exited"
            ending += " or called Finalize" * any(rank.finalizing for rank in gone)
        else:
            still_there = "called Finalize" if gone[0].finalizing else "reached the end of its program"
            ending = f"which has {'exited' if gone[0].ended else still_there}"
            ending = ending.replace("which", "but that rank") if need.kind in ("send", "epoch") else ending
        yield Finding(
            "peer_exited",
            sorted({*waiting, *(rank.number for rank in gone)}),
            f"{words.ranks(waiting)} {_wish(need, several=len(set(waiting)) > 1)}, {ending}",
            [line for peer in gone if need.peer is not None for line in _counters(job.ranks[waiting[0]], peer, need)],
            _advice(
                [need], "Look for an early return, or for loops that send and receive different numbers of messages."
            ),
        )


def _advice(needs: list[Envelope], otherwise: str) -> str:
    for need in needs:
        if need.kind == "port":
            return "One group calls Accept and another Connect, with the name of the same port."
        if need.kind == "epoch":
            return (
                _PAIRED_EPOCHS if need.peer is not None else f"Some rank must call {need.part} before it waits or ends."
            )
    return otherwise


def _counters(rank: Rank, peer: Rank, need: Envelope) -> Iterator[str]:
    if need.kind not in ("send", "epoch") and peer.telemetry:
        count = peer.telemetry.messages_sent.get(rank.number, 0)
        sent = words.plural(count, "message") if count else "nothing"
        yield f"rank {peer.number} sent {sent} to rank {rank.number}{', collectives included' if count else ''}"


def _floods(job: JobView, deadlocked: DeadlockedSet, roots: set[int]) -> Iterator[Finding]:
    senders: dict[int, set[int]] = {}
    for number in sorted(roots):
        for need in deadlocked.hopeless[number]:
            if need.kind == "send" and need.peer is not None and over_budget(need):
                senders.setdefault(need.peer, set()).add(number)
            elif need.kind in ("receive", "probe"):
                for peer in _peers(job, number, need):
                    view = job.ranks[peer].view
                    if view and any(send.peer == number and send.state == "held" for send in view.sends):
                        senders.setdefault(number, set()).add(peer)
    for sender, needs in deadlocked.hopeless.items():
        for need in filter(over_budget, needs):
            if need.peer in senders:
                senders[need.peer].add(sender)
    for number, flooding in senders.items():
        yield flood(job.ranks[number], flooding, deadlocked.hopeless.get(number, []))


def flood(receiver: Rank, senders: set[int], wishes: list[Envelope]) -> Finding:
    held = words.plural(receiver.depths["unexpected"], "unreceived message")
    if receiver.telemetry:
        held += f" ({words.size(receiver.telemetry.gauges.get('queue_bytes.unexpected', 0))})"
    return Finding(
        "receive_budget",
        sorted({receiver.number, *senders}),
        f"rank {receiver.number}'s receive budget is used up: it holds {held}, "
        f"so {words.ranks(senders)} cannot send it more",
        [
            *(f"rank {receiver.number} does not receive them, as it {_wish(wish)}" for wish in wishes[:1]),
            "the budget is shared among senders, and also bounds the number of messages, however small",
        ],
        "Receive the earlier messages first, send fewer ahead, or raise --receive-budget.",
    )


def over_budget(need: Envelope) -> bool:
    return need.state == "held" or need.out_of_credit


def _cycle(job: JobView, deadlocked: DeadlockedSet, arrows: dict[int, list[int]], component: list[int]) -> Finding:
    cycle = graph.shortest_cycle(arrows, component[0]) or component
    steps = [
        next((need for need in deadlocked.hopeless[number] if after in _peers(job, number, need)), None)
        or deadlocked.hopeless[number][0]
        for number, after in zip(cycle, [*cycle[1:], cycle[0]], strict=True)
    ]
    lines = [f"rank {number} {_wish(need)}" for number, need in zip(cycle, steps, strict=True)]
    ring = " -> ".join(map(str, [*cycle, cycle[0]] if len(cycle) <= 8 else [*cycle[:3], "...", cycle[-1], cycle[0]]))
    kinds = {"receive" if need.kind == "probe" else need.kind for need in steps}
    if kinds == {"port"} and len(component) == 1:
        return Finding("no_sender", component, f"{lines[0]}, and the job has no other", advice=_advice(steps, ""))
    if any(need.collective for need in steps) or kinds not in ({"send"}, {"receive"}):
        message = f"{words.ranks(cycle)} wait for each other: {words.listing(lines)}"
        advice = _advice(steps, "Put the calls in the same order on every rank.")
        return Finding("wait_cycle", component, message, advice=advice)
    if kinds == {"send"}:
        return _send_cycle(component, cycle, steps, ring)
    if len(component) == 1 and steps[0].part == LAST_PREADY:
        message = f"rank {cycle[0]} waits for a partitioned send, but has not marked all of its partitions ready"
        return Finding("no_sender", component, message, advice="Call Pready for each partition before you wait.")
    if len(component) == 1:
        message = f"{lines[0]}, and is itself the only rank that could send it"
        return Finding("no_sender", component, message, advice="Check the source, and the number of ranks (-n).")
    if any(need.peer is None for need in steps):
        message = f"receive cycle: {words.ranks(component)} {'both' if len(component) == 2 else 'all'} wait to receive"
        message += ", so nobody is left to send"
    elif len(cycle) <= _SPELLED_OUT:
        message = f"receive cycle: {words.listing(lines)}"
    else:
        message = f"receive cycle: each of {words.ranks(cycle)} waits to receive from the next in {ring}"
    return Finding("receive_cycle", component, message, advice="Let one of them send first, or use sendrecv or irecv.")


def _send_cycle(component: list[int], cycle: list[int], steps: list[Envelope], ring: str) -> Finding:
    smallest = min(need.nbytes or 0 for need in steps)
    if all(need.protocol == "sync" for need in steps):
        what, why = "synchronous", "A synchronous send waits for its receive."
    elif smallest >= DEFAULT_EAGER_LIMIT:
        what, why = "large", "A message as large as the eager limit is not buffered: its send waits for the receive."
    else:
        what, why = "unbuffered", "These sends wait for their receives, so the program only works with buffering."
    if len(cycle) == 1:
        message = f"rank {cycle[0]} sends a{'n' if what[0] == 'u' else ''} {what} message to itself before receiving it"
    elif len(cycle) == 2:
        message = f"{words.ranks(cycle)} both send {what} messages first, and each waits for the other to receive"
    else:
        message = (
            f"{words.ranks(cycle)} all send {what} messages first, and each waits for the next in {ring} to receive"
        )
    return Finding(
        "send_cycle", component, message, advice=f"{why} Use sendrecv or isend, or let one rank receive first."
    )
