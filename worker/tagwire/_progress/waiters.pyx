"""What a blocked call waits for. `goal` is the operation after which taking in packets can pause."""

cimport cython

cimport tagwire._native.states as states
from tagwire._progress.pending cimport undrained


cdef int peer_awaited_by(Operation operation) noexcept:
    """Negative if that is not one known rank."""
    cdef Operation step
    if operation is None:
        return -1
    if operation.kind == states.LOCK:
        return operation.culprit if operation.done else -1
    if operation.kind == states.TASK and not operation.done:
        for step in getattr(operation.result, "operations", ()):
            if not step.done:
                return step.peer
    return operation.peer


@cython.freelist(4)
cdef class Waiter:
    mode = "all"

    cpdef bint satisfied(self) except -1:
        raise NotImplementedError

    cdef int awaited_peer(self) noexcept:
        """Whom it waits for just now, or once it is satisfied, whom it waited for last."""
        return peer_awaited_by(self.goal)

    def unfinished(self, Py_ssize_t most):
        """The operations that it waits for, of which some may be done. A wait for all may stop after `most`.

        None says that it waits for something else, which diagnosis takes to end by itself.
        """
        return None


cdef class OneWaiter(Waiter):
    cpdef bint satisfied(self) except -1:
        return self.goal.done

    def unfinished(self, Py_ssize_t most):
        return [self.goal]


cdef class AllWaiter(Waiter):
    cpdef bint satisfied(self) except -1:
        while self.finished < len(self.operations):
            self.goal = <Operation?>self.operations[self.finished]
            if not self.goal.done:
                if self.finished + 1 < len(self.operations):
                    self.goal = None
                return False
            self.finished += 1
        return True

    cdef int awaited_peer(self) noexcept:
        return peer_awaited_by(self.operations[self.finished] if self.finished < len(self.operations) else self.goal)

    def unfinished(self, Py_ssize_t most):
        return self.operations[self.finished:self.finished + most]


cdef class AnyWaiter(Waiter):
    mode = "any"

    cpdef bint satisfied(self) except -1:
        cdef Py_ssize_t index
        if self.index < 0 and self.completions_seen != self.engine.completions.count:
            self.completions_seen = self.engine.completions.count
            for index in range(len(self.operations)):
                if (<Operation?>self.operations[index]).done:
                    self.index = index
                    break
        return self.index >= 0

    cdef int awaited_peer(self) noexcept:
        return -1 if self.index < 0 else peer_awaited_by(self.operations[self.index])

    def unfinished(self, Py_ssize_t most):
        return self.operations


cdef class DrainWaiter(Waiter):
    cpdef bint satisfied(self) except -1:
        return self.engine.drained()

    def unfinished(self, Py_ssize_t most):
        return undrained(self.engine, most)
