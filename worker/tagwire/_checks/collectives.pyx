"""Logs each collective's arguments, for the broker to compare among the ranks. That takes no message of the job's."""

cimport cython
from libc.string cimport memcmp

cdef enum:
    MOST_DISTINCT = 4096
    # Between two reports. Of a program that makes more, the rest are not compared.
    MOST_UNREPORTED = 1 << 18
    COST_OF_A_DISTINCT_CALL = 32
    COST_OF_A_LOG = 64

is_whole = True

cdef list logs = []
cdef int64_t unreported = 0


@cython.final
cdef class Log:
    pass


cdef Log add(Log log, int64_t context, int size, int group, name, int64_t number, Call* call):
    """Returns the communicator's log from now on."""
    global unreported, is_whole
    cdef int index, slot = call.site % RECENT
    if unreported >= MOST_UNREPORTED:
        is_whole = False
        return None
    if log is None or log.first + log.count != number or len(log.calls) == MOST_DISTINCT:
        log = Log.__new__(Log)
        log.context, log.size, log.name, log.first, log.calls, log.order = context, size, name, number, {}, bytearray()
        log.group = group
        logs.append(log)
        unreported += COST_OF_A_LOG
    if memcmp(call, &log.recent[slot], sizeof(Call)):
        key = call.site, call.kind, call.sizes, call.element, call.is_blocking != 0, <str>call.reduction
        if key not in log.calls:
            log.calls[key] = len(log.calls)
            unreported += COST_OF_A_DISTINCT_CALL
        log.recent[slot], log.recent_indexes[slot] = call[0], log.calls[key]
    index = log.recent_indexes[slot]
    log.order.append(index & 0xFF)
    log.order.append(index >> 8)
    log.count += 1
    unreported += 1
    return log


def take():
    global logs, unreported
    cdef Log log
    taken, logs, unreported = logs, [], 0
    for log in taken:
        log.count = -1  # No call follows on from that.
    return taken
