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


def unreceived(messages: list[Unreceived]) -> list[Found]:
    """Those that are only counted are put down to a line if no other is known to have sent one the same way."""
    ways: dict[tuple[int, int], list[Unreceived]] = {}
    for each in messages:
        ways.setdefault((each.source, each.dest), []).append(each)
    found = []
    for (source, dest), alike in ways.items():
        listed = [each for each in alike if each.nbytes is not None]
        unlisted = sum(each.count for each in alike if each.nbytes is None)
        sites = dict.fromkeys(each.site for each in listed if each.collective is None) if listed else [0]
        for site in sites:
            own = [each for each in listed if each.site == site and each.collective is None]
            count = sum(each.count for each in own) + (unlisted if len(own) == len(listed) else 0)
            role = f"sends it with tag {own[0].tag}" if len(own) == 1 and own[0].tag is not None else "sends it"
            parts = [Part(source, site, role), Part(dest, 0, "does not receive it")]
            found.append(Found("message_not_received", "a message was never received", parts, count))
    return found
