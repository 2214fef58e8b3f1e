"""What the messages that a job left behind say about it."""

from collections.abc import Iterable

from tagwire_broker.diagnosis import words
from tagwire_broker.diagnosis.checks.merging import Found
from tagwire_broker.diagnosis.report import Unreceived
from tagwire_common.protocol.messages import RankExited
from tagwire_common.protocol.observations import Part
from tagwire_common.protocol.views import Collective


def disagreements(exits: Iterable[RankExited]) -> list[Found]:
    """The first on each communicator. A message of a collective tells which call its sender made, and with what root.

    Calls that disagree never match, so if buffering lets them finish, their messages are still there at the end.
    """
    calls: dict[tuple[int, int], dict[int, tuple[Collective, int]]] = {}
    for rank in exits:
        for envelope in rank.unreceived:
            caller = envelope.peer if envelope.kind == "message" else rank.rank
            if envelope.collective and caller is not None:
                calls.setdefault((envelope.context, envelope.collective.number), {})[caller] = (
                    envelope.collective,
                    envelope.site,
                )
    found: dict[int, Found] = {}
    for (context, number), sides in sorted(calls.items()):
        made = {call for call, _ in sides.values()}
        if len(made) > 1 and context not in found:
            subject = "the root of " * (len({call.operation for call in made}) == 1)
            text = f"the ranks disagree on {subject}collective {number} on {words.unnamed_comm(context)}"
            parts = [Part(rank, site, f"calls {words.operation(call)}") for rank, (call, site) in sorted(sides.items())]
            found[context] = Found("collective_mismatch", text, parts, 1)
    return list(found.values())


def unreceived(messages: list[Unreceived], with_collectives: bool) -> list[Found]:
    """Those that are only counted are put down to the last line that is known to have sent one the same way."""
    found = []
    known: dict[tuple[int, int], Unreceived] = {}
    for each in messages:
        like = known.get((each.source, each.dest), each) if each.nbytes is None else each
        known[each.source, each.dest] = like
        parts = [Part(each.source, like.site, "sends it"), Part(each.dest, 0, "does not receive it")]
        if like.collective is None:
            found.append(Found("message_not_received", "a message was never received", parts, each.count))
        elif with_collectives:
            parts = [Part(each.source, like.site, "calls it"), Part(each.dest, 0, "does not")]
            found.append(
                Found("collective_skipped", f"not every rank called {like.collective}", parts, each.count, each.dest)
            )
    return found
