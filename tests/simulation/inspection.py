"""A node's answer when its worker inspects it. The envelopes in it are the runtime's own work."""

from tagwire._native import states
from tagwire.runtime.inspection import _envelope, _needs, collective_of
from tagwire.runtime.views import LISTED_ENVELOPES, CommView, RankView, ThreadView, Wait


def view_of(node, telemetry):
    engine, program = node.engine, node.program
    sends = [send for peer in engine.peers.known for send in engine.sender.pending(peer)]
    collectives = list(map(collective_of, program.collectives))
    return RankView(
        threads=[ThreadView("MainThread", False, [], _wait(program, sends))],
        comms=[
            CommView(context, "", list(scope.members), [] if context else collectives)
            for context, scope in node.scopes.items()
        ],
        posted=list(map(_envelope, engine.receiver.posted.entries(LISTED_ENVELOPES))),
        unexpected=list(map(_envelope, engine.receiver.unexpected.entries(LISTED_ENVELOPES))),
        sends=list(map(_envelope, sends[:LISTED_ENVELOPES])),
        awaited=[],
        schedules=len(program.tasks),
        alarm_armed=False,
        packets_sent=telemetry.packets_sent,
        packets_taken=telemetry.packets_taken,
    )


def _wait(program, sends):
    blocked = program.blocked
    if blocked is None or blocked.satisfied or program.ready_tasks():
        return None
    operations = blocked.operations
    if blocked.call == "exit":
        operations = [send for send in sends if program.engine.peers.get(send.peer).state == states.ALIVE]
    return Wait(blocked.call, blocked.serial, blocked.mode, _needs(operations), blocked.deadline is not None, 0.0, None)
