"""Plays a rank's part of a scenario against its engine, as the runtime does for a real program."""

from typing import NamedTuple

from simulation.collectives import RunningCollective, WorldTeam
from simulation.ledger import Posted, Sent, Violation
from simulation.scenario import EVERY_BIT, Await, Collective, Compute, Receive, Revoke, Send
from simulation.windows import Origin
from tagwire._engine.operation import Operation
from tagwire._native import states
from tagwire._native.buffers import buffer_of


class Blocked(NamedTuple):
    call: str
    serial: int
    mode: str
    operations: list
    deadline: int | None

    @property
    def satisfied(self):
        done = [operation.done for operation in self.operations]
        return self.call != "exit" and (any(done) if self.mode == "any" and done else all(done))


def laid_out(data, number, writable):
    """Most buffers are one run of bytes. The others are two pieces."""
    view, middle = memoryview(data), len(data) // 2
    if (len(data) + number) % 4:
        return buffer_of(data, writable)
    return buffer_of([view[:middle], view[middle:]], writable)


class Program:
    def __init__(self, node, steps):
        self.node = node
        self.engine = node.engine
        self.blocked = None
        self.tasks = []
        self.team = WorldTeam(node)
        self.origin = Origin(node, self._block) if node.world.window else None
        self._named = {}
        self._receives = []
        self._sends = []
        self._serial = 0
        self._posts = 0
        self._completions_seen = 0
        self._computing = False
        self._steps = self._run(steps)

    def advance(self):
        """True if it made a call."""
        if self._completions_seen != self.engine.completions.count:
            self._completions_seen = self.engine.completions.count
            self._book_receives()
            self._reuse_buffers()
        acted = bool(self.tasks) and self._advance_tasks()
        if self._computing or (self.blocked and not self._released(self.blocked)):
            return acted
        self.blocked = None
        next(self._steps, None)
        return True

    def _released(self, blocked):
        if blocked.call == "exit":
            return self.engine.drained()
        if blocked.deadline is not None:
            self.node.wake_at(blocked.deadline)
            return blocked.satisfied or blocked.deadline <= self.node.clock.now
        return blocked.satisfied

    def _run(self, steps):
        for step in steps:
            match step:
                case Send():
                    self._named[step.name] = step, self._send(*step[1:])
                case Receive():
                    yield from self._begin_receive(step)
                case Collective():
                    self._named[step.name] = step, self._begin_collective(step)
                case Await():
                    yield from self._await(step)
                case Revoke():
                    self.node.world.revoke(self.node)
                case Compute():
                    self._computing, self.node.frozen = True, step.frozen
                    self.node.clock.at(self.node.clock.now + step.nanoseconds, self._resume)
                    yield
                case _:
                    yield from self.origin.play(step)
        self.node.world.ledger.cut_short += [posted for posted, receive, _ in self._receives if not receive.done]
        self.engine.begin_leaving()
        self._settle()
        yield from self._block("exit", [])
        self._book_receives()
        self.node.transports.framed.acknowledge_all()
        self.node.end(0)

    def _resume(self):
        self._computing = self.node.frozen = False
        self.node.nudge()

    def _block(self, call, operations, mode="all", timeout=None):
        self._serial += 1
        deadline = None if timeout is None else self.node.clock.now + timeout
        self.blocked = Blocked(call, self._serial, mode, operations, deadline)
        yield
        if self.node.world.scenario.revoking and any(each.failure == states.PEER_FAILED for each in operations):
            self.node.world.revoke(self.node)

    def _await(self, step):
        named = [self._named[name] for name in step.names if name in self._named]
        yield from self._block("wait", [operation for _, operation in named], step.mode, step.timeout)
        for request, operation in named if step.timeout is not None else ():
            if isinstance(request, Receive) and self.engine.cancel(operation) and step.retry:
                yield from self._begin_receive(request)

    def _begin_receive(self, step):
        self._posts += 1
        posted = Posted(self.node.rank, self._posts, step.context, step.peer, step.tag, step.mask)
        claimed = None
        if step.first:
            probe = self._operation(states.CLAIM if step.first == "claim" else states.PROBE, *posted[2:])
            self.engine.receive(probe, self.node.clock.now)
            yield from self._block("probe", [probe])
            claimed = probe.result
        self._named[step.name] = step, self._receive(posted, step.capacity, claimed)

    def _begin_collective(self, step):
        task = self._operation(states.TASK, 0, -1, 0)
        task.result = RunningCollective(self.team, step)
        self.tasks.append(task)
        self._advance_tasks()
        return task

    def _advance_tasks(self):
        ready = self.ready_tasks()
        for task in ready:
            if task.result.advance():
                task.done = True
                self.tasks.remove(task)
        return bool(ready)

    def ready_tasks(self):
        tasks = [] if self.engine.leaving else self.tasks
        return [task for task in tasks if all(operation.done for operation in task.result.operations)]

    def _operation(self, kind, context, peer, tag, mask=EVERY_BIT):
        operation = Operation(context, peer, tag, mask)
        operation.kind = kind
        operation.scope = self.node.scopes[context]
        return operation

    def _send(self, context, peer, tag, nbytes, sync):
        data = bytearray(self.node.world.ledger.note_send(Sent(self.node.rank, peer, context, tag, nbytes)))
        scope, mode = self.node.scopes[context], states.SYNCHRONOUS if sync else states.STANDARD
        destination, now = self.engine.peers.get(peer), self.node.clock.now
        send = self.engine.send(scope, destination, context, tag, 0, laid_out(data, tag, False), mode, now)
        self._sends.append((send, data))
        self._settle()
        self._reuse_buffers()
        return send

    def _receive(self, posted, capacity=None, claimed=None):
        receive = self._operation(states.RECEIVE, *posted[2:])
        into = None if capacity is None else bytearray(capacity)
        receive.allocates = into is None
        receive.buffer = None if into is None else laid_out(into, posted.order, True)
        if claimed is None:
            self.engine.receive(receive, self.node.clock.now)
        else:
            self.engine.receive_claimed(claimed, receive)
        self._settle()
        self._receives.append((posted, receive, into))
        return receive

    def _reuse_buffers(self):
        """That of a send that is done is the program's again, so a peer that still reads it gets the wrong bytes.

        A peer that is leaving has no program left to see them, and its sends end at once for that reason.
        """
        for send, data in self._sends:
            if send.done and (send is self.engine.finished or self.engine.peers.get(send.peer).state == states.ALIVE):
                data[:] = bytes(len(data))
            if send.done:
                self.node.world.retired.append(data)
        self._sends = [entry for entry in self._sends if not entry[0].done]

    def _settle(self):
        self.node.transports.settle(self.engine, self.node.clock.now)

    def _book_receives(self):
        finished = [entry for entry in self._receives if entry[1].done]
        if finished:
            self._receives = [entry for entry in self._receives if not entry[1].done]
        for posted, receive, into in finished:
            if receive.cancelled or receive.failure in (states.PEER_FAILED, states.REVOKED):
                self.node.world.note_failure(posted, receive)
                continue
            data = bytes(receive.buffer if into is None else into)[: receive.nbytes]
            if (receive.failure == states.TRUNCATED) != (len(data) < receive.nbytes):
                raise Violation("intact", f"{posted} got {len(data)} of {receive.nbytes} bytes, and {receive.error!r}")
            self.node.world.ledger.note_receive(posted, receive.peer, receive.tag, receive.nbytes, data)
