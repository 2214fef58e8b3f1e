"""Runs a schedule on a call's buffers. Its blocking and non-blocking forms differ only in who advances it."""

from __future__ import annotations

from typing import Any

from tagwire._collectives import schedules, selection
from tagwire._collectives.schedules import Schedule, Span, Step
from tagwire._engine.operation import Operation
from tagwire._native import buffers, contents, headers
from tagwire._native.arithmetic import Reduction
from tagwire._native.buffers import Buffer, Exported
from tagwire._progress.teams import Routine, Team
from tagwire_common.errors import Truncated

NOTHING = Buffer()
KEPT_SCRATCH = 4096
"""The most bytes of a slot that are kept from one run to the next."""
Memory = Any
"""A Buffer, a list with one for each block, or None."""


class Execution(Routine):
    """The fields start at zero or None."""

    team: Team
    schedule: Schedule
    name: str | None
    """The operation that it counts as, if that is not its schedule's."""
    root: int
    tag: int
    """0 until the collective has been counted."""
    signature: int
    sent_label: int
    expected: int
    """The type signature of what it receives."""
    has_own_block: bool
    """What it sends is among what it receives, so that its two buffers must be of one type."""
    send: Memory
    recv: Memory
    reduction: Reduction | None
    block_bytes: int
    offsets: list[int] | None
    """Where each block begins and the last one ends, if they are unequal and follow each other in one buffer."""
    scratch: list[Any]
    is_persistent: bool
    position: int
    sends: list[Operation] | None
    """Those that were not over at once. Unlike receives, they join `operations` only at a WAIT."""

    def advance(self) -> bool:
        if not self.tag:
            self.tag = self.team.begin_collective(self.name or self.schedule.operation, self.root, self.signature)
            sent = self.sent_label & contents.SIGNATURE
            self.sent_label = self.team.site << contents.BITS | sent
            if sent != self.expected and self.has_own_block and contents.conflict(self.expected, sent):
                self.team.note_odd_own_block(self.tag, self.expected, self.sent_label)
        elif self.operations:
            error = self.first_error()
            if error is not None:
                raise error
            while self.operations:
                self.operations.pop()
        steps = self.schedule.steps
        while self.position < len(steps):
            step = steps[self.position]
            self.position += 1
            if step.kind == schedules.SEND:
                operation = self.team.send_part(
                    _memory(self, step.source), step.peer, self.tag, self.signature, self.sent_label, False
                )
                if operation.failure or not operation.done:
                    self.sends = self.sends or []
                    self.sends.append(operation)
            elif step.kind == schedules.RECEIVE:
                operation = self.team.receive_part(
                    _memory(self, step.target), step.peer, self.tag, self.signature, self.expected, step.is_awaited
                )
                if operation.failure or not operation.done:
                    self.operations.append(operation)
            elif step.kind < schedules.WAIT_FOR_RECEIVES:
                _compute(self, step)
            else:
                if step.kind == schedules.WAIT and self.sends is not None:
                    self.operations += self.sends
                    self.sends = None
                if self.operations:
                    return False
        return True

    def replica(self) -> Execution:
        """One that can run again each time that it has succeeded. Its buffers are relocated apart from these."""
        copy = execution_of(
            self.team, self.schedule, _windows(self.send), _windows(self.recv), self.root, self.signature
        )
        copy.reduction, copy.block_bytes, copy.offsets = self.reduction, self.block_bytes, self.offsets
        copy.has_own_block = self.has_own_block
        copy.is_persistent, copy.op, copy.sent_label, copy.expected = True, self.op, self.sent_label, self.expected
        return copy

    def operands(self) -> list[Buffer]:
        return _listed(self.send)

    def results(self) -> list[Buffer]:
        return _listed(self.recv)

    def retire(self) -> int:
        self.position = self.tag = 0
        for slot, room in enumerate(self.scratch):
            if room is not None and room.nbytes > KEPT_SCRATCH:
                self.scratch[slot] = None
        if not self.is_persistent:
            # Letting go of a buffer can run a finalizer, so it comes before another call can take this.
            self.send = self.recv = self.reduction = self.op = self.offsets = self.call = self.name = None
            self.team = None  # type: ignore[assignment]
            self.schedule.spare = self
        return 0


def _compute(execution: Execution, step: Step) -> int:
    source = _memory(execution, step.source)
    if step.kind == schedules.SAVE:
        execution.scratch[step.target.slot] = source.copy(0, source.nbytes)
        return 0
    target = source if step.target is step.source else _memory(execution, step.target)
    if step.kind == schedules.COMBINE:
        assert execution.reduction is not None
        other = target if step.other is step.target else _memory(execution, step.other)
        if target.nbytes:
            execution.reduction.combine(source, other, target)
    elif source.nbytes == target.nbytes:
        target.copy_from(0, source, 0, source.nbytes)
    else:
        raise _own_sizes_disagree(execution.team.rank, source.nbytes, target.nbytes)
    return 0


def _memory(execution: Execution, span: Span) -> Buffer:
    whole: Any
    if span.slot == schedules.NOWHERE:
        return NOTHING
    if span.slot == schedules.JOINED:
        return buffers.buffer_of([_memory(execution, part) for part in span.parts], False)
    if span.slot >= 0:
        whole = execution.scratch[span.slot]
    else:
        memory = execution.send if span.slot == schedules.OPERAND else execution.recv
        whole = memory if span.index < 0 else memory[span.index]
    if span.is_whole:
        return whole  # type: ignore[no-any-return]
    origin = _offset(execution, span.origin)
    start = origin if span.start == span.origin else _offset(execution, span.start)
    length = _offset(execution, span.stop) - start
    if span.slot >= 0:
        needed = start + length if span.stop == span.limit else _offset(execution, span.limit)
        if whole is None or whole.nbytes < needed - origin:
            whole = execution.scratch[span.slot] = Buffer.__new__(Buffer, needed - origin)  # type: ignore[call-arg]
    return whole if length == whole.nbytes else buffers.part_of(whole, start - origin, length)


def _offset(execution: Execution, position: int) -> int:
    block, fraction = position >> schedules.FRACTION_BITS, position & (schedules.BLOCK - 1)
    start = block * execution.block_bytes if execution.offsets is None else execution.offsets[block]
    if not fraction:
        return start
    length = execution.block_bytes if execution.offsets is None else execution.offsets[block + 1] - start
    itemsize = 1 if execution.reduction is None else execution.reduction.itemsize
    items = length // itemsize
    # In two halves, as the whole product may not fit 64 bits.
    start += (items >> schedules.FRACTION_BITS) * fraction * itemsize
    return start + ((items & (schedules.BLOCK - 1)) * fraction >> schedules.FRACTION_BITS) * itemsize


def _own_sizes_disagree(rank: int, sent: int, room: int) -> Truncated:
    problem = f"this rank sends itself {sent} bytes, and its buffer or count is for {room}"
    return Truncated(f"rank {rank}: the sizes in a collective disagree: {problem}", sent, room)


def execution_of(team: Team, schedule: Schedule, send: Memory, recv: Memory, root: int, signature: int) -> Execution:
    execution: Execution = schedule.spare
    schedule.spare = None
    if execution is None:
        execution = Execution.__new__(Execution)
        execution.schedule, execution.operations, execution.scratch = schedule, [], [None] * schedule.scratch_slots
    execution.team, execution.send, execution.recv = team, send, recv
    execution.root, execution.signature = root, signature
    # A rank with only one buffer passes on, or takes in, others' blocks of the same type as that.
    sent = -1 if send is None else buffers.signature_in(send)
    expected = -1 if recv is None else buffers.signature_in(recv)
    execution.sent_label = max(expected, 0) if sent < 0 else sent
    execution.expected, execution.has_own_block = max(sent, 0) if expected < 0 else expected, False
    return execution


def prepare(
    team: Team,
    form: int,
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
    execution.op, execution.has_own_block = reduction, form != schedules.ALLTOALLV
    return execution


def schedule_for(team: Team, form: int, root: int, in_place: bool, is_predefined: bool, nbytes: int) -> Schedule:
    if team.schedules is None:
        shape = team.rank, team.size, team.boundaries, team.shares_memory, team.shared_cores, team.first_group
        team.schedules = selection.schedules_of_shape(*shape)
    variants, variant = team.schedules[form], 4 * root + 2 * in_place + is_predefined
    while len(variants) <= variant:
        variants.append([])
    planned = variants[variant]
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
