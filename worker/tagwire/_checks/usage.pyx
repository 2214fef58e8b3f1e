"""Follows each operation from its start until the program learns of its end. usage.pyi documents it."""

cimport cython

cimport tagwire._checks.buffers as buffers
cimport tagwire._checks.collectives as collectives
cimport tagwire._checks.steps as steps
from tagwire._native.arithmetic cimport Reduction
cimport tagwire._native.contents as contents
cimport tagwire._native.headers as headers
cimport tagwire._native.sites as sites
cimport tagwire._native.states as states
from tagwire._checks.buffers cimport PendingBuffer
from tagwire._checks.steps cimport Step

from tagwire._engine.collective_tags import CODE_SHIFT, CODES
from tagwire_common.protocol.observations import PROGRAMS_FUNCTION

cdef enum:
    MOST_UNWAITED = 256
    MOST_PAIRS = 64

cdef list unwaited = []
cdef bint is_on = False, is_choosing = False, has_probed = False
cdef int64_t NEIGHBOR = CODES["neighbor"] << CODE_SHIFT
cdef dict PREDEFINED = {name: name for name in "SUM PROD MIN MAX LAND LOR LXOR BAND BOR BXOR MINLOC MAXLOC".split()}
cdef object latest_name = None
cdef str latest_reduction = PROGRAMS_FUNCTION


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class Usage:
    cdef Step step
    cdef PendingBuffer pending
    cdef bint may_wait


def enable():
    global is_on
    is_on = True


cdef Usage usage_of(Operation operation):
    if operation.usage is None:
        operation.usage = Usage.__new__(Usage)
    return <Usage>operation.usage


cdef void follow(Operation operation, Step step, bint may_wait) except *:
    if step is not None:
        usage_of(operation).step, usage_of(operation).may_wait = step, may_wait


cdef void add_pending(Operation operation, Buffer buffer, bint is_written, int site) except *:
    cdef Usage usage = usage_of(operation)
    usage.pending = buffers.hold(buffer, is_written, site, usage.pending)


cdef inline void release_pending(Usage usage, bint has_succeeded) except *:
    pending, usage.pending = usage.pending, None
    buffers.release(pending, has_succeeded)


cdef void sent(Operation send, Buffer data, int64_t number, bint may_wait) except *:
    cdef int site = sites.here()
    buffers.check_use(data, False, site)
    if number:
        follow(send, steps.begin(steps.SEND, site, send.peer, number), may_wait)
    else:
        steps.skip()


cdef void posted(Operation receive, Buffer room, bint is_wildcard, bint is_pending) except *:
    global has_probed
    receive.site = sites.here()
    cdef Step step = steps.begin(steps.RECEIVE, receive.site, -1, 0)
    if step is not None:
        step.is_choice = is_wildcard or has_probed
    steps.is_after_choice |= is_wildcard or has_probed
    has_probed = False
    follow(receive, step, True)
    if room is not None:
        buffers.check_use(room, True, receive.site)
        if is_pending:
            add_pending(receive, room, True, receive.site)


cdef void hold(Operation send, Buffer data) except *:
    add_pending(send, data, False, sites.here())


cdef void lend(Operation task, Buffer buffer, bint is_written) except *:
    buffers.check_use(buffer, is_written, sites.here())
    add_pending(task, buffer, is_written, sites.here())


cdef void exchanged(Buffer data, Buffer room) except *:
    if room is not None:
        buffers.check_apart([data], [room], sites.here())


cdef object began(
    Scope scope, name, log, int64_t tag, int64_t sizes, Operation task, bint is_blocking, op, list read, list written
):
    cdef int site = sites.here()
    cdef int64_t number = tag >> headers.NUMBER_SHIFT, kind = tag & (1 << headers.NUMBER_SHIFT) - 1
    cdef Buffer buffer
    for buffer in read:
        buffers.check_use(buffer, False, site)
    for buffer in written:
        buffers.check_use(buffer, True, site)
    if len(read) * len(written) <= MOST_PAIRS:
        buffers.check_apart(read, written, site)
    if not is_blocking:
        for buffer in read:
            add_pending(task, buffer, False, site)
        for buffer in written:
            add_pending(task, buffer, True, site)
    if len(scope.members) == 1:
        return None
    # MPI lets a collective wait for all its ranks, except one among neighbours.
    step = steps.begin(steps.COLLECTIVE, site, scope.context, number)
    if task is not None:
        follow(task, step, kind != NEIGHBOR)
    element = (<Buffer>(read or written)[0]).signature & contents.ELEMENT if read or written else contents.ANYTHING
    reduction = name_of(op)
    cdef collectives.Call call = collectives.Call(site, kind, sizes, element, is_blocking, <void*>reduction)
    return collectives.add(log, scope.context, len(scope.members), scope.first_local, name, number, &call)


cdef str name_of(op):
    global latest_name, latest_reduction
    if op is None:
        return ""
    name = (<Reduction>op).name if isinstance(op, Reduction) else getattr(op, "name", None)
    if name is latest_name:
        return latest_reduction
    latest_name = name if type(name) is str else None
    name = (<str>name).partition(" ")[0] if type(name) is str else None  # A kernel's has its type as well.
    latest_reduction = PREDEFINED.get(name, PROGRAMS_FUNCTION)
    return latest_reduction


cdef void ended(Operation operation) except *:
    cdef Usage usage = <Usage>operation.usage
    steps.is_after_choice |= is_choosing
    if unwaited and operation.kind != states.SEND:
        compare_unwaited(False)
    if usage is None:
        return
    operation.usage = None
    if usage.step is not None and not operation.failure and not operation.cancelled:
        if operation.kind == states.RECEIVE:
            usage.step.peer, usage.step.number = operation.peer, operation.number
        if usage.may_wait:
            steps.end(usage.step, is_choosing)
    release_pending(usage, not operation.failure and not operation.cancelled)


cdef void all_have_met(int64_t tag) noexcept:
    """For a blocking collective of all the job's ranks."""
    steps.is_after_choice &= tag & (1 << headers.NUMBER_SHIFT) - 1 == NEIGHBOR


cdef void watch(Operation send) except *:
    if send.usage is not None and (<Usage>send.usage).pending is not None and len(unwaited) < MOST_UNWAITED:
        unwaited.append(send)
    else:
        given_up(send)


cpdef void compare_unwaited(bint is_leaving) except *:
    """Once the program has heard from another rank, it may know that such a send is done, and use its buffer again."""
    global unwaited
    cdef Operation send
    sends, unwaited = unwaited, []
    for send in sends:
        if not send.done and not is_leaving:
            unwaited.append(send)
        elif send.usage is not None:
            release_pending(<Usage>send.usage, not send.failure and not send.cancelled)


cdef void given_up(Operation operation) except *:
    cdef Usage usage = <Usage>operation.usage
    if usage is not None:
        release_pending(usage, False)


cdef void choose(bint by_timing) noexcept:
    global is_choosing
    is_choosing = by_timing


cdef void probed(bint by_timing) noexcept:
    global has_probed
    has_probed |= by_timing
