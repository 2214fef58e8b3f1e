"""What each rank is doing, in words, and ranks grouped by it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from tagwire_broker.diagnosis import words
from tagwire_broker.diagnosis.job_view import JobView, Rank
from tagwire_broker.diagnosis.report import Activity, Group, Pending, Queue, RankReport
from tagwire_broker.diagnosis.stacks import program_line
from tagwire_common.protocol.views import Envelope, Frame, Wait

_SPAWNING_CALLS = ("Spawn", "Spawn_multiple", "MPIPoolExecutor")
_VARIANTS = 4
"""Ranks in the same call are told apart by peer, tag or line only if that makes at most this many groups."""


@dataclass(frozen=True)
class Doing:
    state: Activity
    doing: str
    where: Frame | None = None
    wait: Wait | None = None


def activity(job: JobView, rank: Rank) -> Doing:
    if rank.now is None:
        return Doing("unknown", "no word from its worker")
    if rank.ended:
        return Doing("dead", f"died with status {rank.now.status}") if rank.dead else Doing("exited", "exited")
    wait = next(iter(rank.stalls or rank.waits), None)
    if rank.debugged_at:
        return Doing("debugging", "being debugged", rank.debugged_at)
    if rank.stopped:
        inside = f" in {describe(job, wait)}" if wait else ""
        return Doing("stopped", f"stopped by a signal or a debugger{inside}", wait.where if wait else None, wait)
    if wait:
        return Doing("polling" if wait in rank.polls else "blocked", describe(job, wait), wait.where, wait)
    if not rank.now.joined:
        return Doing("starting", "has not joined the job yet")
    doing = "in native code that holds the GIL" if rank.now.holds_gil else "computing"
    return Doing("computing", doing, program_line(rank.now))


def describe(job: JobView, wait: Wait, who: str | None = None, which: str | None = None) -> str:
    """Such as "recv from rank 0, tag 7, on world"."""
    call = "exit, with undelivered messages" if wait.call == "exit" else wait.call
    if not wait.needs or call == "Finalize":
        return call
    need = wait.needs[0]
    if all(each.kind == "unknown" for each in wait.needs):
        if call in _SPAWNING_CALLS:
            return f"{call}, until its children have started MPI"
        return f"{call} for {words.UNKNOWN}"
    if need.kind == "port":
        return f"{call} at a port, for any rank's {need.part}"
    comm = job.comm_name(need.context)
    if need.kind in ("lock", "epoch", "exposure"):
        return _on_window(wait, comm, who)
    if need.collective and all(each.collective == need.collective for each in wait.needs):
        named = need.collective.operation.replace("_", "") in wait.call.replace("_", "").replace(".", "").lower()
        name = call if named else f"{call} for {need.collective.operation}"
        return f"{name}{words.with_root(need.collective)} on {comm} (collective {need.collective.number})"
    if len(wait.needs) > 1:
        return f"{call} for {_several(job, wait)}"
    address = words.address(need, comm, who, which) + words.remarks(need)
    if need.kind in wait.call.lower().replace("recv", "receive") and wait.call.lower() != "sendrecv":
        return f"{call} {address}"
    return f"{call}: {need.kind} {address}"


def _on_window(wait: Wait, name: str, who: str | None) -> str:
    need = wait.needs[0]
    alike = [each for each in wait.needs if (each.kind, each.context) == (need.kind, need.context)]
    if need.lock:
        alike = [each for each in alike if each.lock and each.lock.target == need.lock.target]
    known = [each.peer for each in alike if each.peer is not None]
    peers = who or (words.ranks(known) if known else words.peer(None))
    if need.kind == "exposure":
        return f"exit, serving {name} for {peers}"
    return f"{wait.call} on {name}, for " + (words.lock(need, peers) if need.lock else f"{need.part} from {peers}")


def _several(job: JobView, wait: Wait) -> str:
    alike: dict[tuple[str, int], list[Envelope]] = {}
    for need in wait.needs:
        alike.setdefault((need.kind, need.context), []).append(need)
    parts = []
    for (kind, context), needs in alike.items():
        if kind == "unknown":
            parts.append(words.UNKNOWN)
            continue
        peers = {need.peer for need in needs}
        who = "any rank" if None in peers else words.ranks(peer for peer in peers if peer is not None)
        tags = {words.tag(need) for need in needs}
        address = words.address(needs[0], job.comm_name(context), who, "several tags" if tags - {min(tags)} else None)
        parts.append(f"{kind} {address}" if len(needs) == 1 else f"{kind}s {address}")
    return ("; or " if wait.mode == "any" else "; and ").join(parts)


def sighting(job: JobView, ranks: Iterable[Rank]) -> Iterator[str]:
    """Lines such as "ranks 1-3 are in barrier on world (collective 2) at ring.py:12"."""
    for group in groups(job, ranks, ()):
        if group.state != "exited":
            where = f" at {words.place(group.where)}" if group.where else ""
            yield f"{words.ranks_that(group.ranks, 'is', 'are')} in {group.doing}{where}"


def groups(job: JobView, ranks: Iterable[Rank], deadlocked: Iterable[int]) -> list[Group]:
    stuck = set(deadlocked)
    alike: dict[object, dict[int, Doing]] = {}
    for rank in ranks:
        doing = activity(job, rank)
        call = (doing.wait.call, site(doing.where), _shape(doing.wait)) if doing.wait else doing.doing
        alike.setdefault((doing.state, rank.number in stuck, call), {})[rank.number] = doing
    found = []
    for members in alike.values():
        variants: dict[tuple[str, Frame | None], dict[int, Doing]] = {}
        for number, doing in members.items():
            variants.setdefault((doing.doing, site(doing.where)), {})[number] = doing
        found += [_group(job, each, stuck) for each in (variants.values() if len(variants) <= _VARIANTS else [members])]
    return sorted(found, key=lambda group: group.ranks[0])


def site(frame: Frame | None) -> Frame | None:
    """Without the file's folder, as each worker unpacks a job's files in one of its own."""
    return frame and replace(frame, file=frame.file.rpartition("/")[2])


def _shape(wait: Wait) -> object:
    return frozenset((need.kind, need.context, need.collective) for need in wait.needs), len(wait.needs) == 1


def _group(job: JobView, members: dict[int, Doing], stuck: set[int]) -> Group:
    first = next(iter(members.values()))
    waits = {number: doing.wait for number, doing in members.items() if doing.wait}
    text = first.doing
    if first.wait and any(doing.doing != text for doing in members.values()):
        text = _generalise(job, waits)
    return Group(
        list(members),
        words.ranks(members),
        first.state,
        text,
        first.where if all(site(doing.where) == site(first.where) for doing in members.values()) else None,
        max((wait.seconds for wait in waits.values()), default=None),
        not stuck.isdisjoint(members),
    )


def _generalise(job: JobView, waits: dict[int, Wait]) -> str:
    """One description for ranks that make the same call with different peers or tags."""
    first = next(iter(waits.values()))
    if len(first.needs) != 1:
        return f"{first.call} for several operations"
    needs = {number: wait.needs[0] for number, wait in waits.items()}
    who = None
    if len({need.peer for need in needs.values()}) > 1:
        size = len(job.ranks)
        steps = {None if need.peer is None else (need.peer - number) % size for number, need in needs.items()}
        who = {1: "the next rank", size - 1: "the previous rank"}.get(steps.pop() or 0) if len(steps) == 1 else None
        who = who or "various ranks"
    return describe(job, first, who, "various tags" if len({need.tag for need in needs.values()}) > 1 else None)


def rank_report(job: JobView, rank: Rank, deadlocked: bool) -> RankReport:
    doing = activity(job, rank)
    wait = doing.wait
    return RankReport(
        rank.number,
        doing.state,
        doing.doing,
        wait.call if wait else None,
        wait.needs if wait else [],
        doing.where,
        wait.seconds if wait else None,
        deadlocked,
        list(_pending(job, rank)),
        rank.depths,
    )


def _pending(job: JobView, rank: Rank) -> Iterator[Pending]:
    if rank.view is None:
        return
    queues: dict[Queue, list[Envelope]] = {
        "posted": rank.view.posted,
        "unexpected": rank.view.unexpected,
        "send": rank.view.sends,
    }
    for queue, envelopes in queues.items():
        for envelope in envelopes:
            comm = job.comm_name(envelope.context)
            yield Pending(queue, envelope, comm, words.entry(envelope, comm))
