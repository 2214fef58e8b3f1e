"""Runs a collective on behalf of a blocking call, whose buffers are the program's again however the call ends.

A collective that has begun cannot be undone, as other ranks may have used this one's part, and may need it to relay. So
if a signal handler raises, the buffers are relocated and the collective goes on as a non-blocking one would. The
program cannot tell how far its call had come, and can only repeat it. The next collective on the communicator is taken
for that repetition if it has the same name, root, sizes and predefined operation: it starts nothing, and gives the
result of the first.
"""

cimport cython
from libc.stdint cimport int64_t

cimport tagwire._checks.mistakes as mistakes
cimport tagwire._checks.usage as usage
cimport tagwire._native.states as states
from tagwire._engine.operation cimport Operation
cimport tagwire._progress.calls as calls
cimport tagwire._progress.interrupts as interrupts
from tagwire._native.buffers cimport Buffer
cimport tagwire._progress.spinning as spinning
from tagwire._progress.teams cimport Routine
from tagwire._progress.waiting cimport abandon, begin_task, routine_of, wait_in_step

from tagwire._progress.communicator import Repeated


@cython.final
cdef class Interrupted:
    cdef readonly tuple key
    cdef Operation task
    cdef list results


cpdef object run(Communicator comm, work, str name, op=None):
    cdef Routine routine = routine_of(work)
    cdef Routine outer = comm.blocking  # A signal handler or a finalizer may call in the middle of a call.
    cdef int64_t number = comm.collectives + 1
    calls.enter(name)
    cdef int64_t began = calls.began
    comm.blocking, routine.call = routine, name
    if op is not None:
        routine.op = op
    interrupts.hold()
    try:
        value = finish_checked(comm, routine, number) if usage.is_on else finish(comm, routine)
        if comm.scope.odd_parts:
            mistakes.compare_parts(comm.scope, comm.tag_of_collective(number), 0)
        return value
    finally:
        interrupts.release()
        comm.blocking = outer
        if began:
            calls.leave(name, began)


cdef object finish_checked(Communicator comm, Routine routine, int64_t number):
    cdef Operation outer = comm.checked
    if outer is not None or comm.spare_checked is None:
        comm.spare_checked = comm.operation(states.TASK, -1, 0, True)
    comm.checked, comm.spare_checked.usage = comm.spare_checked, None
    try:
        value = finish(comm, routine)
        usage.choose(False)
        usage.ended(comm.checked)
        if comm.size == comm.loop.engine.size:
            usage.all_have_met(comm.tag_of_collective(number))
        return value
    finally:
        comm.checked = outer
        if comm.scope.odd_parts:
            mistakes.compare_parts(comm.scope, comm.tag_of_collective(number), 0)


cdef object finish(Communicator comm, Routine routine):
    cdef int64_t number = comm.collectives + 1
    cdef bint is_waiting = False, has_ended = False
    try:
        while not routine.advance():
            if not spinning.wait_briefly(comm.loop, routine.operations):
                is_waiting = True
                wait_in_step(routine.operations, routine.call)
                is_waiting = False
        has_ended = True
        interrupts.attempt()
        routine.retire()
        return routine.value
    except BaseException as error:
        if is_waiting or has_ended:
            carry_on(comm, routine, comm.tag_of_collective(number), has_ended)
            raise
        if type(error) is not Repeated:
            if comm.tag_of_collective(number):
                abandon(comm.scope, comm.tag_of_collective(number), error)
            raise
    return pick_up(comm, routine)


cdef void carry_on(Communicator comm, Routine routine, int64_t tag, bint has_ended) except *:
    cdef Interrupted interrupted = Interrupted.__new__(Interrupted)
    interrupted.key, interrupted.results = comm.key_of(tag, comm.signature), routine.results()
    interrupted.task = comm.operation(states.TASK, -1, tag, True)
    if has_ended:
        comm.loop.relocate(interrupted.results)
        interrupted.task.done, interrupted.task.result = True, routine.value
    else:
        comm.loop.relocate(routine.operands() + interrupted.results)
        begin_task(interrupted.task, routine, comm.running_tasks, False)
    comm.interrupted = interrupted


cdef object pick_up(Communicator comm, Routine repetition):
    cdef Interrupted interrupted = comm.interrupted
    cdef Buffer kept, result
    wait_in_step([interrupted.task], repetition.call)
    if not interrupted.task.failure:
        for kept, result in zip(interrupted.results, repetition.results()):
            result.copy_from(0, kept, 0, kept.nbytes)
        interrupts.attempt()
    comm.interrupted = None
    if interrupted.task.failure:
        raise interrupted.task.error
    return interrupted.task.result
