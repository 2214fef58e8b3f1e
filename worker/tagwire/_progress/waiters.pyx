"""What a blocked call waits for. `goal` is the operation after which taking in packets can pause."""

cimport cython

from tagwire._progress.pending cimport oldest_sends


@cython.freelist(4)
cdef class Waiter:
    mode = "all"

    cpdef bint satisfied(self) except -1:
        raise NotImplementedError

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

    def unfinished(self, Py_ssize_t most):
        return self.operations


cdef class DrainWaiter(Waiter):
    cpdef bint satisfied(self) except -1:
        return self.engine.drained()

    def unfinished(self, Py_ssize_t most):
        return oldest_sends(self.engine, most, True)
