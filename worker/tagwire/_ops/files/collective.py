# cython: annotation_typing=True
"""What all collective calls on a file are made of: steps on the disk, and meetings at which the ranks agree.

A rank that fails does not leave the call, as the others may need it. It notes its failure, skips its further steps on
the disk, and says so at the next meeting, where every rank raises the error of the lowest rank that has one.

A call may go on in whichever thread makes progress, because it is non-blocking or was interrupted. That thread must not
wait for the disk, so the step is then handed to a thread of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tagwire import _constants as c
from tagwire._collectives import call as calls
from tagwire._collectives import payloads
from tagwire._collectives.call import Call
from tagwire._collectives.execution import Execution
from tagwire._collectives.payloads import Steps
from tagwire._engine.operation import Operation
from tagwire._errors import FileError
from tagwire._native.buffers import Buffer
from tagwire._native.tables import Table
from tagwire._ops import blocking, collectives
from tagwire._ops.files import background, errors
from tagwire._progress import waiting
from tagwire._progress.communicator import Communicator
from tagwire._progress.teams import Routine


class Collective(Routine):
    """The fields start at None."""

    core: Communicator
    verb: str
    path: str
    """An error says that it cannot `verb` this."""
    read: list[Buffer] | None
    written: list[Buffer] | None
    """The program's memory."""
    arguments: tuple[Any, ...]
    """A call with others is no repetition of this one."""
    steps: Routine
    messages: Call
    failure: FileError | None

    def following(self, steps: Any) -> Collective:
        self.steps = waiting.routine_of(steps)
        return self

    def run(self, steps: Any, name: str) -> Any:
        """As a blocking call."""
        return blocking.run(self.core, self.following(steps), name)

    def advance(self) -> bool:
        has_ended = self.steps.advance()
        self.operations, self.value = self.steps.operations, self.steps.value
        return has_ended

    def operands(self) -> list[Buffer]:
        return self.read or []

    def results(self) -> list[Buffer]:
        return self.written or []

    def identity(self) -> object:
        digests = []
        for operand in self.operands():
            digests.append(operand.digest())
        return self.path, self.arguments, digests

    def begin(self, operation: str) -> None:
        """It comes before any effect, since the call may prove to be the repetition of an interrupted one."""
        self.messages = calls.begin(self.core, operation)

    def fail(self, cause: Any) -> None:
        if self.failure is None:
            self.failure = errors.failure(cause, self.verb, self.path)

    def may_block(self, is_brief: bool) -> bool:
        return self.core.blocking is self or (is_brief and self.core.starting_routine is self)

    def on_disk(self, work: Callable[[], Any], is_brief: Any = False) -> Steps[Any]:
        """Returns what `work` does, or None if this rank has failed."""
        if self.failure is not None:
            return None
        try:
            if self.may_block(is_brief):
                return work()
            operation: Operation = background.start(self.core, work)
            yield [operation]
            return operation.result
        except Exception as cause:
            self.fail(cause)
            return None

    def after(self, operations: list[Operation]) -> Steps[None]:
        """Their errors are their own."""
        if operations:
            try:  # noqa: SIM105
                yield operations
            except Exception:
                pass

    def after_requests(self) -> Steps[None]:
        """Waits for the file's requests. A write that has failed, unknown to the program, fails this call."""
        yield from self.after(background.unfinished(self.core))
        for failure in background.take_lost_writes(self.core):
            self.fail(failure)

    def meet(self, *words: Any) -> Steps[Table]:
        """Returns a row for each rank, which has its `words`."""
        count = len(words)
        table: Table = Table.__new__(Table, self.core.size, count + 1)  # type: ignore[call-arg]
        for column in range(count):
            table.put(self.core.rank, column, words[column])
        table.put(self.core.rank, count, 0 if self.failure is None else self.failure.code)
        gathering: Execution = collectives.allgather(self.core, None, table.memory)
        payloads.take_in(self.messages, gathering)
        while not gathering.advance():
            yield gathering.operations
        gathering.retire()
        culprit = table.first_unlike(count, 0)
        if culprit < 0:
            return table
        self.messages.join(self.core, culprit)
        text = yield from payloads.bcast(self.messages, str(self.failure).encode(errors="replace"))
        self.messages.join(self.core, 0)
        self.failure = None
        where = f"rank {culprit}: " if self.core.size > 1 else ""
        raise FileError(table.get(culprit, count), where + bytes(text).decode())

    def require_same(self, table: Table, column: Any, what: str) -> None:
        rank = table.first_unlike(column, table.get(0, column))
        if rank >= 0:
            raise errors.refusal(c.ERR_NOT_SAME, self.verb, self.path, f"ranks 0 and {rank} differ in {what}")


def create(core: Communicator, verb: str, path: str, arguments: tuple[Any, ...] = ()) -> Collective:
    made = Collective.__new__(Collective)
    made.core, made.verb, made.path, made.arguments = core, verb, path, arguments
    return made
