"""The phrases that reports are made of."""

from collections.abc import Iterable, Sequence

from tagwire_common.protocol.observations import CollectiveCall
from tagwire_common.protocol.views import NO_ROOT, WHOLE_JOB, Collective, Envelope, Frame
from tagwire_common.units import rounded_size

UNKNOWN = "something that may end by itself"

_LISTED_RUNS = 8


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listing(items: Sequence[str], conjunction: str = "and", limit: int = 4) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    if len(items) > limit:
        items = [*items[: limit - 1], f"{len(items) - limit + 1:,} more"]
    return "".join(items) if len(items) < 2 else f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def ranks(numbers: Iterable[int]) -> str:
    """Such as "rank 3", "ranks 0 and 1" or "ranks 1-4, 7"."""
    ordered = sorted(set(numbers))
    if len(ordered) <= 2:
        return ("rank " if len(ordered) == 1 else "ranks ") + " and ".join(map(str, ordered))
    runs: list[list[int]] = []
    for number in ordered:
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    shown = [f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs[:_LISTED_RUNS]]
    hidden = sum(map(len, runs[_LISTED_RUNS:]))
    return "ranks " + ", ".join(shown) + (f" and {hidden:,} more" if hidden else "")


def ranks_that(numbers: Iterable[int], singular: str, plural_form: str) -> str:
    """The ranks as the subject of a verb: "rank 0 waits", "ranks 0 and 1 wait"."""
    distinct = set(numbers)
    return f"{ranks(distinct)} {singular if len(distinct) == 1 else plural_form}"


def size(nbytes: int) -> str:
    return rounded_size(nbytes).replace(".0 ", " ")


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def peer(number: int | None) -> str:
    return "any rank" if number is None else f"rank {number}"


def tag(envelope: Envelope) -> str:
    if envelope.part:
        return envelope.part
    if envelope.tag is None:
        return "any tag"
    return f"tag {envelope.tag}" if envelope.mask is None else f"tag {envelope.tag:#x} under mask {envelope.mask:#x}"


def unnamed_comm(context: int) -> str:
    return {0: "world", WHOLE_JOB: "the job"}.get(context) or f"comm-{context >> 47:04x}"


def operation(collective: Collective | CollectiveCall) -> str:
    return collective.operation + with_root(collective)


def with_root(collective: Collective | CollectiveCall) -> str:
    return "" if collective.root is None else f" with {root(collective)}"


def root(collective: Collective | CollectiveCall) -> str:
    """Each group of an inter-communicator numbers its ranks from 0, so there the root goes by its rank in the job."""
    if not collective.is_inter:
        return f"root {collective.root}"
    return f"{'PROC_NULL' if collective.root == NO_ROOT else f'rank {collective.root}'} as the root"


def place(frame: Frame) -> str:
    return f"{frame.file.rpartition('/')[2]}:{frame.line}"


def direction(envelope: Envelope) -> str:
    return "to" if envelope.kind in ("send", "access", "exposure") else "from"


def lock(envelope: Envelope, who: str | None = None, window: str = "") -> str:
    """Such as "the lock on rank 2, which rank 0 holds"."""
    assert envelope.lock is not None
    which = f"the lock on rank {envelope.lock.target}" + f" of {window}" * bool(window)
    if envelope.state == "moving":
        return which
    if not envelope.lock.is_held:
        return f"{which}, which {who or peer(envelope.peer)} asked for first"
    return f"{which}, which {who or peer(envelope.peer)} {'hold' if who and 'ranks' in who else 'holds'}"


def address(envelope: Envelope, comm: str, who: str | None = None, which: str | None = None) -> str:
    """Such as "from rank 0, tag 7, on world". `who` and `which` stand in for the peer and the tag."""
    if envelope.kind == "agree":
        return f"on {comm}"
    if envelope.kind in ("access", "exposure"):
        return f"to {who or peer(envelope.peer)}, on {comm}"
    if envelope.collective:
        which = f"{operation(envelope.collective)} (collective {envelope.collective.number})"
    return f"{direction(envelope)} {who or peer(envelope.peer)}, {which or tag(envelope)}, on {comm}"


def remarks(envelope: Envelope) -> str:
    """Such as " (1 MiB, rendezvous)"."""
    notes = []
    if envelope.kind in ("send", "message") and envelope.nbytes is not None:
        notes.append(size(envelope.nbytes))
    if envelope.state == "held" or envelope.out_of_credit:
        notes.append("over the receiver's budget")
    elif envelope.protocol in ("sync", "rendezvous"):
        notes.append(envelope.protocol)
    if envelope.state == "moving":
        notes.append("under way")
    return f" ({', '.join(notes)})" if notes else ""


def entry(envelope: Envelope, comm: str) -> str:
    """Such as "message from rank 0, tag 8, on world (24 B)"."""
    return f"{envelope.kind} {address(envelope, comm)}{remarks(envelope)}"
