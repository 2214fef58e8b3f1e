"""Runs a collective on behalf of a blocking call, whose buffers are the program's again however the call ends.

A collective that has begun cannot be undone, as other ranks may have used this one's part, and may need it to relay. So
if a signal handler raises, the buffers are relocated and the schedule goes on as a non-blocking one would. The program
cannot tell how far its call had come, and can only repeat it. The next collective on the communicator is taken for that
repetition if it has the same name, root, sizes and predefined operation: it starts nothing, and gives the result
of the first.
"""

cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_DECREF
from libc.stdint cimport int64_t

cimport tagwire._native.states as states
from tagwire._engine.operation cimport Operation
cimport tagwire._progress.interrupts as interrupts
from tagwire._native.buffers cimport Buffer
from tagwire._progress.communicator cimport Communicator
from tagwire._progress.waiting cimport abandon, begin_task, first_error, wait_in_step

from tagwire._progress.communicator import Repeated

cdef extern from "Python.h":
    int PYGEN_RETURN
    int PyIter_Send(object iterator, object value, PyObject** outcome) except -1


@cython.final
cdef class Interrupted:
    cdef readonly tuple key
    cdef Operation task
    cdef list results


@cython.final
@cython.no_gc
@cython.freelist(2)
cdef class Run:
    cdef Communicator comm
    cdef object schedule, value, epilogue
    cdef list step
    cdef int64_t number

    cdef bint advance(self) except -1:
        """Takes the next step. False if the schedule has returned its `value`."""
        cdef PyObject* outcome
        cdef bint returned = False
        error = None if self.step is None else first_error(self.step)
        self.comm.running += 1
        try:
            if error is not None:
                step = self.schedule.throw(error)
            else:
                returned = PyIter_Send(self.schedule, None, &outcome) == PYGEN_RETURN  # Spares a StopIteration.
                step = <object>outcome
                Py_DECREF(step)
        except StopIteration as end:
            returned, step = True, end.value
        finally:
            self.comm.running -= 1
        if returned:
            self.schedule, self.value = None, step
        else:
            self.step = list(step)
        return not returned

    cdef int64_t tag(self) noexcept:
        """0 until the collective has begun."""
        return self.comm.tag_of_collective(self.number)

    cdef void carry_on(self) except *:
        cdef Communicator comm = self.comm
        cdef Interrupted interrupted = Interrupted.__new__(Interrupted)
        interrupted.key, interrupted.results = comm.key_of(self.tag(), comm.signature), comm.results or []
        interrupted.task = comm.operation(states.TASK, -1, self.tag(), True)
        if self.schedule is None:
            comm.loop.relocate(interrupted.results)
            interrupted.task.done, interrupted.task.result = True, self.value
        else:
            comm.loop.relocate((comm.operands or []) + interrupted.results)
            begin_task(interrupted.task, self.schedule, comm.session.schedules, self.step)
        comm.interrupted = interrupted

    cdef object finish(self, str name, algorithm, send, recv, tuple arguments):
        cdef bint waiting = False
        try:
            if algorithm is not None:
                self.comm.running += 1
                try:
                    self.schedule = algorithm(self.comm, self.comm.borrow(send), self.comm.borrow(recv, True), *arguments)
                finally:
                    self.comm.running -= 1
            while self.schedule is not None and self.advance():
                waiting = True
                wait_in_step(self.step, name)
                waiting = False
            waiting = True
            interrupts.attempt(self.epilogue)
            return self.value
        except BaseException as error:
            if waiting:
                self.carry_on()
                raise
            if type(error) is not Repeated:
                if self.tag():
                    abandon(self.comm.scope, self.tag(), error)
                raise
        return pick_up(self.comm, name, self.epilogue)


cdef object pick_up(Communicator comm, str name, epilogue):
    cdef Interrupted interrupted = comm.interrupted
    cdef Buffer kept, result
    wait_in_step([interrupted.task], name)
    if not interrupted.task.failure:
        for kept, result in zip(interrupted.results, comm.results or ()):
            result.copy_from(0, kept, 0, kept.nbytes)
        interrupts.attempt(epilogue)
    comm.interrupted = None
    if interrupted.task.failure:
        raise interrupted.task.error
    return interrupted.task.result


cdef object run_from(Communicator comm, str name, schedule, algorithm, send, recv, tuple arguments, op, epilogue):
    cdef Run run = Run.__new__(Run)
    cdef str outer_call = comm.blocking_call  # A signal handler or a finalizer may call in the middle of a call.
    outer_op = comm.blocking_op
    cdef list outer_operands = comm.operands, outer_results = comm.results
    cdef int64_t began = comm.loop.begin_traced_call()
    run.comm, run.number = comm, comm.collectives + 1
    run.schedule, run.epilogue, comm.blocking_op = schedule, epilogue, op
    comm.blocking_call, comm.operands, comm.results = name, None, None
    interrupts.hold()
    try:
        return run.finish(name, algorithm, send, recv, arguments)
    finally:
        interrupts.release()
        comm.blocking_call, comm.operands, comm.results = outer_call, outer_operands, outer_results
        comm.blocking_op = outer_op
        comm.loop.end_traced_call(name, began)


def run(Communicator comm not None, schedule, str name, op=None):
    """Returns the schedule's value."""
    return run_from(comm, name, schedule, None, None, None, None, op, None)


def run_on_buffers(Communicator comm not None, str name, algorithm, send, recv, tuple arguments, op, epilogue):
    """Runs `algorithm(comm, send, recv, *arguments)`. Each buffer is a flat view, a list of them, or None.

    `epilogue(None)` then takes the results elsewhere, and may be interrupted and called again.
    """
    run_from(comm, name, None, algorithm, send, recv, arguments, op, epilogue)
