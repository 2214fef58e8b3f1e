# Method descriptors check their `self`, and Cython's own functions do not.
# cython: binding=False, embedsignature=True, embedsignature.format=clinic, nonecheck=True
"""Received messages, sends and receives that are under way, and ways to wait for them."""

import pickle

cimport cython

from tagwire._native cimport states
from tagwire._progress cimport interrupts
from tagwire._datatypes.pickles cimport has_arrays

from tagwire_common.errors import Error, Timeout
from tagwire._progress import waiting
from tagwire._datatypes.pickles import unpack


@cython.final
@cython.freelist(8)
cdef class Message:
    """A received message: its `data`, `source`, `tag` and size in bytes, `nbytes`."""

    def __init__(self, data, source, tag, nbytes):
        self.data, self.source, self.tag, self.nbytes = data, source, tag, nbytes

    def __repr__(self):
        return f"Message(data={self.data!r}, source={self.source}, tag={self.tag}, nbytes={self.nbytes})"

    def __reduce__(self):
        return Message, (self.data, self.source, self.tag, self.nbytes)


cdef Message new_message(object data, int source, int64_t tag, int64_t nbytes):
    cdef Message made = Message.__new__(Message)
    made.data, made.source, made.tag, made.nbytes = data, source, tag, nbytes
    return made


@cython.final
cdef class Request:
    """A send or receive that goes on by itself. Its buffer belongs to tagwire until it is done."""

    def __init__(self):
        raise TypeError("a Request comes from isend, isend_buffer, irecv or irecv_into")

    def wait(self, timeout=None):
        """A receive's Message; None for a send, or if cancelled. After a Timeout the request is still live."""
        if not waiting.wait_all(operations_of([self]), "wait", timeout):
            raise timed_out(f"the request was not done in {timeout} s", self)
        return self.result()

    def test(self):
        """Whether `wait` would return, or raise, at once."""
        if not self.operation.done:
            waiting.poll([self.operation])
        self.comm.loop.tidy_up()
        return self.operation.done

    def cancel(self):
        """Withdraws a receive that has not matched, or a send whose envelope has not left. False if too late."""
        return waiting.cancel(operations_of([self])[0])

    def __await__(self):
        if not self.operation.done:
            import asyncio

            loop, done = asyncio.get_running_loop(), asyncio.Event()

            def wake():
                try:
                    loop.call_soon_threadsafe(done.set)
                except RuntimeError:  # The loop has been closed.
                    pass

            handle = waiting.watch(self.operation, wake)
            try:
                yield from done.wait().__await__()
            finally:
                waiting.unwatch(self.operation, handle)
        return self.result()

    def __reduce__(self):
        raise pickle.PicklingError("a Request belongs to its rank, and cannot be sent or copied")

    def __repr__(self):
        state = "cancelled" if self.operation.cancelled else "done" if self.operation.done else "pending"
        return f"<tagwire.Request: {'send' if self.operation.kind == states.SEND else 'receive'}, {state}>"

    cdef Message result(self):
        cdef Operation operation = self.operation
        if operation.failure:
            raise operation.error
        if self.message is None and operation.kind == states.RECEIVE and not operation.cancelled:
            data = self.into
            if operation.buffer is not None:
                data = load_object(operation, unpack) if operation.is_object else bytes(operation.buffer)
            if self.message is None:  # Another thread may have been quicker.
                self.message = new_message(data, self.comm.source_of(operation), operation.tag, operation.nbytes)
                operation.buffer = operation.result = None
            interrupts.attempt()
        return self.message


cpdef void load_once(Operation receive, loader) except *:
    """Keeps the object, or the error of its pickle, as the receive's result. Raises only what a signal handler does."""
    cdef unsigned before = interrupts.count()
    data = receive.buffer
    if receive.result is None:
        try:
            receive.result = interrupts.load(loader, data, not has_arrays(data)), None
        except Exception as error:
            if interrupts.count() != before:
                raise
            receive.result = None, error


cdef object load_object(Operation receive, loader):
    load_once(receive, loader)
    value, error = receive.result
    if error is not None:
        raise error
    return value


cdef Request new_request(Communicator comm, Operation operation, object into):
    cdef Request request = Request.__new__(Request)
    request.comm, request.operation, request.into = comm, operation, into
    return request


def wait_all(requests, timeout=None):
    """The results of all the requests, in their order. Once all are done, raises the first one's error, if any."""
    cdef list listed = list(requests), operations = operations_of(listed)
    if not waiting.wait_all(operations, "wait_all", timeout):
        pending = len([operation for operation in operations if not operation.done])
        raise timed_out(f"{pending} of {len(listed)} requests were not done in {timeout} s", listed[0])
    return [(<Request>request).result() for request in listed]


def wait_any(requests, timeout=None):
    """The index and result of the first request in the list that is done. Take it out before the next call."""
    cdef list listed = list(requests)
    index = waiting.wait_any(operations_of(listed), "wait_any", timeout)
    if index < 0:
        raise timed_out(f"none of {len(listed)} requests was done in {timeout} s", listed[0])
    return index, (<Request>listed[index]).result()


cdef list operations_of(list requests):
    for request in requests:
        if type(request) is not Request:
            raise TypeError(f"expected requests, but got {request!r}")
        if (<Request>request).comm.loop.owner == <unsigned long>-1:
            raise Error((<Request>request).comm.loop.closed_because)
    return [(<Request>request).operation for request in requests]


cdef object timed_out(str what, Request request):
    return Timeout(f"rank {request.comm.rank}: {what}; waiting again, or cancel(), is still possible")
