"""Runs the real schedules on a node's engine, as a communicator and the progress loop do."""

from simulation.ledger import Violation
from simulation.scenario import EVERY_BIT
from support.collectives import ITEM_BYTES, Case
from tagwire._engine.collective_tags import CODE_SHIFT, CODES, NUMBER_SHIFT
from tagwire._engine.operation import Operation
from tagwire._native import headers, states
from tagwire._progress.placement import node_boundaries
from tagwire._progress.teams import Team
from tagwire_common.errors import PeerFailed, Revoked, Truncated

STRETCH = {"bcast": 4, "reduce": 2, "allreduce": 2, "scan": 3, "exscan": 3, "reduce_scatter": 1}
"""So that the longest of a scenario's messages reach the algorithms for long buffers. Other forms have half."""


class WorldTeam(Team):
    def __init__(self, node):
        scenario = node.world.scenario
        self.rank, self.size = node.rank, scenario.size
        self.boundaries = node_boundaries([ranks[0] for ranks in scenario.workers for _ in ranks])
        self.shares_memory = len(scenario.workers) == 1
        self.shared_cores = 2 if self.shares_memory and scenario.single_copy and self.size > 3 else 0
        self.node = node
        self.tags = []

    def begin_collective(self, operation, root=-1, signature=0):
        self.tags.append(len(self.tags) + 1 << NUMBER_SHIFT | CODES[operation] << CODE_SHIFT | root + 1)
        return self.tags[-1]

    def send_part(self, data, dest, tag, signature, label, is_object):
        engine, scope, now = self.node.engine, self.node.scopes[0], self.node.clock.now
        self.node.world.ledger.parts_sent += 1
        send = engine.send(
            scope, engine.peers.get(dest), headers.INTERNAL, tag, signature, data, states.STANDARD, now, label
        )
        self.node.transports.settle(engine, now)
        return send

    def receive_part(self, room, source, tag, signature, label, is_awaited):
        receive = Operation(headers.INTERNAL, source, tag, EVERY_BIT)
        receive.kind, receive.scope, receive.signature, receive.buffer = (
            states.RECEIVE,
            self.node.scopes[0],
            signature,
            room,
        )
        self.node.engine.receive(receive, self.node.clock.now)
        self.node.transports.settle(self.node.engine, self.node.clock.now)
        return receive


class RunningCollective:
    """The `result` of its task."""

    def __init__(self, team, step):
        items = int(step.nbytes * STRETCH.get(step.form, 0.5)) // ITEM_BYTES
        self._case = Case(step.form, team.size, items, step.root, items % 3 == 1, items % 5 == 1, seed=len(team.tags))
        self._team = team
        self._execution, self._is_right = self._case.prepare(team)
        team.node.world.retired.append(self._execution)

    @property
    def operations(self):
        return self._execution.operations

    def advance(self):
        """True once it has ended."""
        node = self._team.node
        try:
            if not self._execution.advance():
                return False
        except (PeerFailed, Revoked) as error:
            if not (node.world.dead or node.world.revoked):
                raise Violation("failure", f"{self._case} failed on rank {node.rank}: {error}") from None
        except Truncated as error:
            if node.world.scenario.sound:
                raise Violation("intact", f"{self._case} failed on rank {node.rank}: {error}") from None
            node.engine.mismatches.abandon(node.scopes[0], self._execution.tag, states.PEER_MISMATCHED)
        else:
            if node.world.scenario.sound and not self._is_right():
                raise Violation("result", f"{self._case} gave rank {node.rank} a wrong result")
        return True
