"""A communicator's access to the engine, on which both APIs and the collectives are built. channel.pyi documents it."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from cpython.ref cimport Py_DECREF
from cpython.number cimport PyIndex_Check, PyNumber_Index

from tagwire._native cimport headers, metrics, states
from tagwire._native.buffers cimport choose
from tagwire._native.headers cimport EVERY_BIT
from tagwire.core.operation cimport Message
from tagwire.core.peers cimport Peer
from tagwire.runtime.waiting cimport (
    attach, begin_task, cancel, check_timeout, finish_regardless, first_error, polled_in_vain, wait_in_step, wait_one,
)

from tagwire.errors import Timeout
from tagwire.runtime import collective_tags, placement

cdef extern from "Python.h":
    int PYGEN_RETURN
    int PyIter_Send(object iterator, object value, PyObject** outcome) except -1

cdef dict CODES = collective_tags.CODES
cdef int NUMBER_SHIFT = collective_tags.NUMBER_SHIFT, CODE_SHIFT = collective_tags.CODE_SHIFT


cdef int64_t whole_number(object value, str what) except? -2:
    """Numbers beyond 64 bits come out as -2, which no caller accepts."""
    cdef int overflow
    if not PyIndex_Check(value):
        raise TypeError(f"a {what} is an integer, not {value!r}")
    cdef int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow)
    return -2 if overflow else number


cdef int64_t checked_tag(object tag, bint any_allowed) except -2:
    cdef int64_t number = whole_number(tag, "tag")
    if number < -any_allowed:
        raise ValueError(f"a tag runs from 0 to 2**63 - 1{', or is ANY_TAG' if any_allowed else ''}; {tag} does not")
    return number


@cython.final
cdef class Channel:
    def __init__(self, session, int64_t context, members, name):
        self.session, self.driver, self.context, self.name = session, session.driver, context, name
        attach(session)
        self.members = tuple(members)
        self.rank, self.size = self.members.index(self.driver.engine.rank), len(self.members)
        self.scope = Scope(context, self.members, self.rank)
        shm = self.driver.switch.shm
        self.shares_memory = shm is not None and set(shm.local_ranks).issuperset(self.members)
        if self.shares_memory and self.driver.oversubscribed:
            self.shared_cores = session.welcome.cores
        self.edges = placement.edges_of(self.members, session.welcome.first_ranks)
        session.channels[context] = self
        cdef int64_t now = self.driver.begin_call()
        try:
            self.driver.engine.failures.open_scope(self.scope, now)
        finally:
            self.driver.end_call(now)

    def derive(self, members, key):
        from hashlib import blake2b

        members = tuple([PyNumber_Index(member) + 0 for member in members])
        digest = blake2b(repr((self.context, members, key)).encode(), digest_size=8).digest()
        context = int.from_bytes(digest, "little") & EVERY_BIT & ~headers.INTERNAL
        return Channel(self.session, context, members, f"comm-{context >> 47:04x}")

    def recent_collectives(self):
        first = max(1, self.collectives - RECENT_COLLECTIVES + 1)
        return [self.recent[number % RECENT_COLLECTIVES] for number in range(first, self.collectives + 1)]

    cpdef int64_t begin_collective(self, str operation, int root=-1) except -1:
        cdef Operation refused
        cdef int64_t code = CODES.get(operation, 0)
        self.collectives += 1
        cdef int64_t tag = (self.collectives << NUMBER_SHIFT | code << CODE_SHIFT | root + 1) & EVERY_BIT
        self.recent[self.collectives % RECENT_COLLECTIVES] = tag
        if self.driver.engine.failures.any and (self.scope.failed or self.is_revoked()):
            refused = self.operation(states.TASK, -1, tag, True)
            refused.failure = states.REVOKED if self.is_revoked() else states.PEER_FAILED
            refused.culprit = self.members[self.scope.failed[0]] if self.scope.failed else -1
            raise refused.error
        return tag

    cdef int world_rank(self, object rank, bint any_allowed) except -2:
        cdef int64_t number = whole_number(rank, "rank")
        if not -any_allowed <= number < self.size:
            raise ValueError(f"rank {self.rank}: there is no rank {rank} in a communicator of size {self.size}")
        return -1 if number < 0 else self.members[number]

    cdef Operation operation(self, int kind, int peer, int64_t tag, bint internal):
        cdef Operation operation = Operation.__new__(Operation)
        operation.kind, operation.scope, operation.context = kind, self.scope, self.context | internal
        operation.peer, operation.tag, operation.mask = peer, max(tag, 0), EVERY_BIT if tag >= 0 else 0
        return operation

    cdef Operation wanted(self, int kind, object source, object tag, object mask, bint internal):
        cdef Operation receive = self.operation(kind, self.world_rank(source, True), checked_tag(tag, True), internal)
        if mask is not None:
            receive.mask &= PyNumber_Index(mask) & EVERY_BIT
        return receive

    cpdef Operation isend(self, data, dest, tag, bint sync=False, bint internal=False, bint is_object=False):
        cdef Operation send = self.operation(states.SEND, self.world_rank(dest, False), checked_tag(tag, False), internal)
        cdef Driver driver = self.driver
        cdef Peer peer
        send.buffer, send.sync, send.is_object = choose(data, False), sync, is_object
        cdef int64_t now = driver.begin_call()
        try:
            peer = driver.engine.peers.get(send.peer)
            if peer.route.queued or not peer.account(send.context).covers(send.buffer.nbytes):
                driver.progress(None, now)  # Room or credit may have come.
            driver.engine.send(send, now)
        finally:
            driver.end_call(now)
        if driver.trace is not None:
            driver.record_call(None, now)
        return send

    cpdef Operation irecv(self, into, source, tag, mask=None, bint internal=False):
        return self.post(with_buffer(self.wanted(states.RECEIVE, source, tag, mask, internal), into))

    def probe(self, source, tag, mask=None, bint claim=False):
        return self.post(self.wanted(states.CLAIM if claim else states.PROBE, source, tag, mask, False))

    cdef Operation post(self, Operation receive):
        cdef int64_t now = self.driver.begin_call()
        try:
            self.driver.engine.receive(receive, now)
        finally:
            self.driver.end_call(now)
        return receive

    def iprobe(self, source, tag, mask=None, bint claim=False):
        cdef Operation probe = self.wanted(states.CLAIM if claim else states.PROBE, source, tag, mask, False)
        cdef bint busy = self.driver.poll()
        cdef int64_t now = self.driver.begin_call()
        try:
            self.driver.engine.try_receive(probe, now)
        finally:
            self.driver.end_call(now)
        if probe.failure:
            raise probe.error
        if probe.done:
            return probe
        polled_in_vain(busy)

    def irecv_claimed(self, Operation probe not None, into):
        cdef Operation receive = with_buffer(self.operation(states.RECEIVE, probe.peer, probe.tag, False), into)
        if not isinstance(probe.result, Message):
            raise ValueError("this message was not claimed, or has been received already")
        message, probe.result = probe.result, None
        cdef int64_t now = self.driver.begin_call()
        try:
            self.driver.engine.receive_claimed(message, receive, now)
        finally:
            self.driver.end_call(now)
        return receive

    cpdef int source_of(self, Operation operation) except -2:
        return self.scope.ranks.get(operation.peer, -1)

    cpdef void complete(self, Operation operation, str call, timeout=None) except *:
        cdef Buffer target = operation.buffer
        cdef bint receives = states.RECEIVE <= operation.kind <= states.CLAIM
        if operation.done:
            if self.driver.trace is not None:
                self.driver.record_call(call, self.driver.switch.backlog.now)
        else:
            try:
                check_timeout(timeout)
                if wait_one(operation, call, timeout):
                    PyErr_CheckSignals()
                elif receives and not cancel(operation):
                    wait_one(operation, call, None)  # It has matched, and the timeout covers only that.
            except BaseException:
                if receives:
                    self.withdraw(operation, target, call)
                raise
            if operation.cancelled or not operation.done:
                raise Timeout(f"rank {self.rank}: {call} found no {describe_wanted(self, operation)} in {timeout} s")
        if operation.failure:
            raise operation.error

    def complete_exchange(self, Operation send not None, Operation receive not None, str call):
        cdef Buffer target = receive.buffer
        cdef int64_t began = self.driver.begin_traced_call()
        try:
            wait_in_step([send], call)
            if send.failure:
                raise send.error
            wait_in_step([receive], call)
            PyErr_CheckSignals()
        except BaseException:
            self.withdraw(receive, target, call)
            raise
        finally:
            self.driver.end_traced_call(call, began)
        if receive.failure:
            raise receive.error

    cdef void withdraw(self, Operation receive, Buffer target, str call) except *:
        """Leaves things as if the receive had never been posted."""
        if not cancel(receive):
            finish_regardless(receive, call)
            self.put_back(receive, receive.buffer if receive.allocates else target)

    cdef void put_back(self, Operation operation, Buffer data) except *:
        if operation.failure or operation.kind == states.PROBE or (operation.kind == states.RECEIVE and data is None):
            return
        cdef int64_t now = self.driver.begin_call()
        try:
            self.driver.engine.receiver.put_back(operation, data, now)
        finally:
            self.driver.end_call(now)

    def run(self, schedule, str call):
        cdef int64_t began = self.driver.begin_traced_call()
        try:
            return self.run_steps(schedule, call)
        finally:
            self.driver.end_traced_call(call, began)

    cdef int64_t begin_steps(self) noexcept:
        """For a blocking collective that takes its first steps outside any schedule."""
        self.running += 1
        return self.driver.begin_traced_call()

    cdef void end_steps(self, str call, int64_t began) except *:
        self.running -= 1
        self.driver.end_traced_call(call, began)

    cdef object run_steps(self, schedule, str call):
        cdef list operations
        cdef PyObject* outcome
        error = None
        while True:
            self.running += 1
            try:
                if error is not None:
                    step = schedule.throw(error)
                elif PyIter_Send(schedule, None, &outcome) == PYGEN_RETURN:  # Spares a StopIteration.
                    return taken(outcome)
                else:
                    step = taken(outcome)
            except StopIteration as end:
                return end.value
            finally:
                self.running -= 1
            operations = list(step)
            wait_in_step(operations, call)
            error = first_error(operations)

    def start(self, schedule):
        cdef Operation operation = self.operation(states.TASK, -1, 0, True)
        begin_task(operation, schedule, self.session.schedules)
        return operation

    def has_unfinished_sends(self):
        return self.driver.metrics.words[metrics.QUEUE_DEPTH + metrics.SEND] > 0

    def failed(self):
        return list(self.scope.failed)

    def acknowledge_failures(self, count):
        self.scope.acknowledged = max(self.scope.acknowledged, min(count, len(self.scope.failed)))
        return self.scope.acknowledged

    def revoke(self):
        self.session.revoke(self.context)

    def is_revoked(self):
        return self.driver.engine.failures.is_revoked(self.context)

    def agree(self, flag):
        cdef Operation decision = self.operation(states.AGREEMENT, -1, 0, False)
        cdef int64_t checked_flag = PyNumber_Index(flag)
        self.agreements += 1
        known = [self.members[rank] for rank in self.scope.failed[:self.scope.acknowledged]]
        self.session.vote(decision, self.agreements, self.members, checked_flag, known)
        return decision


cdef inline object taken(PyObject* reference):
    value = <object>reference
    Py_DECREF(value)
    return value


cdef Operation with_buffer(Operation receive, object into):
    receive.allocates = into is None
    if into is not None:
        receive.buffer = choose(into, True)
    return receive


cdef str describe_wanted(Channel channel, Operation receive):
    source = "any rank" if receive.peer < 0 else f"rank {channel.source_of(receive)}"
    if not receive.mask:
        return f"message from {source}"
    masked = "" if receive.mask == EVERY_BIT else f" under mask {<object>receive.mask:#x}"
    return f"message from {source} with tag {receive.tag}{masked}"
