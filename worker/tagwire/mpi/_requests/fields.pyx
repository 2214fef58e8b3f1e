# Method descriptors check their `self`, and Cython's own functions do not.
# cython: binding=False, embedsignature=True, embedsignature.format=clinic
"""What a request holds, and the plain cases of waiting for it. The subclass has the others."""

from tagwire._progress.waiting cimport wait_all

cdef object Request, SENT, RECEIVED, NO_COMM
cdef object allocate = RequestFields.__new__


def introduce(request_class, sent, received, no_comm):
    global Request, SENT, RECEIVED, NO_COMM
    Request, SENT, RECEIVED, NO_COMM = request_class, sent, received, no_comm


cdef class RequestFields:
    def __cinit__(self):
        self._ending_, self._comm_ = SENT, NO_COMM

    def Wait(self, status=None):
        """Waits until the request has completed, and describes it in `status`."""
        return (status is None and finish_simply([self], "Wait")) or self._Wait_(status)


cpdef RequestFields request_for(object comm, Operation operation, object ending=None):
    cdef RequestFields request = allocate(Request)
    request._state_ = request._operation_ = operation
    request._comm_ = comm
    if ending is not None:
        request._ending_ = ending
    request._simple_ = ending is None or ending is RECEIVED or not ending.has_effects
    return request


cpdef bint finish_simply(requests, str call) except -1:
    """Waits for requests and makes them null. False if any is left that needs more than that."""
    cdef RequestFields request
    cdef list operations = []
    cdef bint finished = True
    if type(requests) is not list and type(requests) is not tuple:
        return False
    for each in requests:
        if not isinstance(each, RequestFields):
            return False
        request = <RequestFields>each
        if request._operation_ is not None:
            if not request._simple_:
                return False
            operations.append(request._operation_)
    wait_all(operations, call)
    for request in requests:
        if request._operation_ is None:
            continue
        if request._simple_ and request._operation_.done and not request._operation_.failure:
            request._state_ = request._operation_ = None
        else:
            finished = False
    return finished
