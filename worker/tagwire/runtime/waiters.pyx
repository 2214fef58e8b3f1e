"""What a blocked call waits for. `goal` is the operation after which taking in packets can pause."""

cimport cython


@cython.freelist(4)
cdef class Waiter:
    mode = "all"

    cpdef bint satisfied(self) except -1:
        raise NotImplementedError

    def unfinished(self):
        raise NotImplementedError


cdef class OneWaiter(Waiter):
    cpdef bint satisfied(self) except -1:
        return self.goal.done

    def unfinished(self):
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

    def unfinished(self):
        return [operation for operation in self.operations if not operation.done]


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

    def unfinished(self):
        return self.operations


cdef class DrainWaiter(Waiter):
    cpdef bint satisfied(self) except -1:
        return self.engine.drained()

    def unfinished(self):
        return [send for peer in self.engine.peers.known if not peer.state for send in self.engine.sender.pending(peer)]
