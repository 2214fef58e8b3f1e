"""Runs a schedule on a call's buffers. The blocking, non-blocking and persistent forms differ only in who advances it."""

from __future__ import annotations

from typing import Any

from tagwire._collectives import schedules, selection
from tagwire._collectives.schedules import Schedule, Span, Step
from tagwire._engine.operation import Operation
from tagwire._native import buffers, headers
from tagwire._native.arithmetic import Reduction
from tagwire._native.buffers import Buffer, Exported
from tagwire._progress.teams import Routine, Team
from tagwire_common.errors import Truncated

NOTHING = Buffer()
Memory = Any
"""A Buffer, a list with one for each block, or None."""


class Execution(Routine):
    """The fields start at zero or None."""

    team: Team
    schedule: Schedule
    root: int
    tag: int
    """0 until the collective has been counted."""
    signature: int
    send: Memory
    recv: Memory
    reduction: Reduction | None
    block_bytes: int
    offsets: list[int] | None
    """Where each block begins and the last one ends, if they are unequal and follow each other in one buffer."""
    scratch: list[Any] | None
    position: int
    sends: list[Operation] | None
    """Those that were not over at once. Unlike receives, they join `operations` only at a WAIT."""

    def advance(self) -> bool:
        if not self.tag:
            self.tag = self.team.begin_collective(self.schedule.operation, self.root, self.signature)
        elif self.operations:
            error = self.first_error()
            if error is not None:
                raise error
            del self.operations[:]
        steps = self.schedule.steps
        while self.position < len(steps):
            step = steps[self.position]
            self.position += 1
            if step.kind == schedules.SEND:
                operation = self.team.send_part(self._memory(step.source), step.peer, self.tag, self.signature, False)
                if operation.failure or not operation.done:
                    self.sends = self.sends or []
                    self.sends.append(operation)
            elif step.kind == schedules.RECEIVE:
                operation = self.team.receive_part(self._memory(step.target), step.peer, self.tag, self.signature)
                if operation.failure or not operation.done:
                    self.operations.append(operation)
            elif step.kind < schedules.WAIT_FOR_RECEIVES:
                self._compute(step)
            else:
                if step.kind == schedules.WAIT and self.sends is not None:
                    self.operations += self.sends
                    self.sends = None
                if self.operations:
                    return False
        return True

    def rewind(self) -> None:
        """Once it has succeeded, it can run again as a new collective."""
        self.position = self.tag = 0

    def replica(self) -> Execution:
        """One that has not begun. If it fails, its buffers are relocated apart from these."""
        copy = execution_of(self.team, self.schedule, _windows(self.send), _windows(self.recv), self.root, self.signature)
        copy.reduction, copy.block_bytes, copy.offsets = self.reduction, self.block_bytes, self.offsets
        return copy

    def operands(self) -> list[Buffer]:
        return _listed(self.send)

    def results(self) -> list[Buffer]:
        return _listed(self.recv)

    def _compute(self, step: Step) -> None:
        source = self._memory(step.source)
        if step.kind == schedules.SAVE:
            self.scratch = self.scratch or [None] * self.schedule.scratch_slots
            self.scratch[step.target.slot] = source.copy(0, source.nbytes)
            return
        target = source if step.target is step.source else self._memory(step.target)
        if step.kind == schedules.COMBINE:
            assert self.reduction is not None
            other = target if step.other is step.target else self._memory(step.other)
            if target.nbytes:
                self.reduction.combine(source, other, target)
        elif source.nbytes == target.nbytes:
            target.copy_from(0, source, 0, source.nbytes)
        else:
            raise own_sizes_disagree(self.team.rank, source.nbytes, target.nbytes)

    def _memory(self, span: Span) -> Buffer:
        if span.slot >= 0:
            self.scratch = self.scratch or [None] * self.schedule.scratch_slots
            whole = self.scratch[span.slot]
            needed = 0 if span.is_whole else self._offset(span.limit) - self._offset(span.origin)
            if whole is None or whole.nbytes < needed:
                whole = self.scratch[span.slot] = Buffer.__new__(Buffer, needed)  # type: ignore[call-arg]
        elif span.slot == schedules.NOWHERE:
            return NOTHING
        elif span.slot == schedules.JOINED:
            return buffers.buffer_of([self._memory(part) for part in span.parts], False)
        else:
            memory = self.send if span.slot == schedules.OPERAND else self.recv
            whole = memory if span.index < 0 else memory[span.index]
        if span.is_whole:
            return whole  # type: ignore[no-any-return]
        origin, start = self._offset(span.origin), self._offset(span.start)
        return buffers.part_of(whole, start - origin, self._offset(span.stop) - start)

    def _offset(self, position: int) -> int:
        block, fraction = position >> schedules.FRACTION_BITS, position & (schedules.BLOCK - 1)
        start = block * self.block_bytes if self.offsets is None else self.offsets[block]
        if not fraction:
            return start
        length = self.block_bytes if self.offsets is None else self.offsets[block + 1] - start
        itemsize = 1 if self.reduction is None else self.reduction.itemsize
        items = length // itemsize
        # In two halves, as the whole product may not fit 64 bits.
        start += (items >> schedules.FRACTION_BITS) * fraction * itemsize
        return start + ((items & (schedules.BLOCK - 1)) * fraction >> schedules.FRACTION_BITS) * itemsize


def own_sizes_disagree(rank: int, sent: int, room: int) -> Truncated:
    problem = f"this rank sends itself {sent} bytes, and its buffer or count is for {room}"
    return Truncated(f"rank {rank}: the sizes in a collective disagree: {problem}", sent, room)


def execution_of(team: Team, schedule: Schedule, send: Memory, recv: Memory, root: int, signature: int) -> Execution:
    execution = Execution.__new__(Execution)
    execution.team, execution.schedule, execution.send, execution.recv = team, schedule, send, recv
    execution.root, execution.signature, execution.operations = root, signature, []
    return execution


def prepare(
    team: Team,
    form: str,
    send: Memory,
    recv: Memory,
    block_bytes: int,
    root: int = -1,
    in_place: bool = False,
    reduction: Reduction | None = None,
) -> Execution:
    """For a collective whose ranks all give `block_bytes`. The caller sets the signature of any other."""
    is_predefined = reduction is None or reduction.name is not None
    schedule = schedule_for(team, form, max(root, 0), in_place, is_predefined, block_bytes)
    execution = execution_of(team, schedule, send, recv, root, headers.SIZED + block_bytes)
    execution.block_bytes, execution.reduction = block_bytes, reduction
    execution.op = reduction
    return execution


def schedule_for(team: Team, form: str, root: int, in_place: bool, is_predefined: bool, nbytes: int) -> Schedule:
    if team.schedules is None:
        shape = team.rank, team.size, team.boundaries, team.shares_memory, team.shared_cores
        team.schedules = selection.schedules_of_shape(*shape)
    variants, variant = team.schedules.get(form), 4 * root + 2 * in_place + is_predefined
    if variants is None:
        variants = team.schedules[form] = {}
    planned = variants.get(variant)
    if planned is None:
        planned = variants[variant] = []
    for schedule in planned:
        if schedule.least <= nbytes <= schedule.most:
            return schedule  # type: ignore[no-any-return]
    schedule = selection.plan(team, form, root, in_place, is_predefined, nbytes)
    planned.append(schedule)
    return schedule


def _listed(memory: Memory) -> list[Buffer]:
    return [] if memory is None else memory if type(memory) is list else [memory]


def _windows(memory: Memory) -> Memory:
    if type(memory) is list:
        return [_windows(block) for block in memory]
    return memory.window(0, memory.nbytes) if isinstance(memory, Exported) else memory
