"""A node's answer when its worker inspects it. The envelopes in it are the runtime's own work."""

from tagwire._progress.pending import Needs, copy_of, oldest_sends, undrained
from tagwire._rank.envelopes import collective_of, envelope_of, lock_table_of
from tagwire_common.protocol.views import LISTED_ENVELOPES, CommView, RankView, ThreadView, Wait

_UNLIMITED = 1 << 30


def view_of(node, telemetry):
    engine, program = node.engine, node.program
    collectives = list(map(collective_of, program.team.tags))
    return RankView(
        threads=[ThreadView("MainThread", False, [], _wait(program))],
        comms=[
            CommView(context, "", list(scope.members), [] if context else collectives)
            for context, scope in node.scopes.items()
        ],
        posted=_envelopes(engine.receiver.posted.entries(LISTED_ENVELOPES)),
        unexpected=_envelopes(engine.receiver.unexpected.entries(LISTED_ENVELOPES)),
        sends=_envelopes(oldest_sends(engine, LISTED_ENVELOPES)),
        awaited=[],
        schedules=len(program.tasks),
        alarm_armed=False,
        packets_sent=telemetry.packets_sent,
        packets_taken=telemetry.packets_taken,
        lock_tables=list(_lock_tables(program.origin.window)) if program.origin else [],
    )


def _lock_tables(window):
    for target in window.targets:
        if target.table and (target is window.own or target.lock_request) and (entries := target.table.listing()):
            yield lock_table_of(window.context, target.rank, window.scope.members, entries)


def _wait(program):
    blocked = program.blocked
    if blocked is None or blocked.satisfied or program.ready_tasks():
        return None
    needs = Needs(_UNLIMITED, _UNLIMITED)
    needs.add(undrained(program.engine, _UNLIMITED) if blocked.call == "exit" else blocked.operations)
    envelopes = list(map(envelope_of, needs.found))
    return Wait(blocked.call, blocked.serial, blocked.mode, envelopes, blocked.deadline is not None, 0.0, None)


def _envelopes(entries):
    return [envelope_of(copy_of(entry)) for entry in entries]
