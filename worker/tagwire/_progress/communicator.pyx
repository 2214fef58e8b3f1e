"""A communicator's access to the engine, on which both APIs and the collectives are built. communicator.pyi documents it."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyIndex_Check, PyNumber_Index

from tagwire._native cimport headers, metrics, states
from tagwire._native.buffers cimport buffer_of, slice_of
from tagwire._native.headers cimport EVERY_BIT
from tagwire._engine.operation cimport Message
from tagwire._engine.peers cimport Peer
from tagwire._progress cimport interrupts
from tagwire._progress.waiting cimport (
    attach, begin_task, cancel, check_timeout, finish_regardless, polled_in_vain, wait_in_step, wait_one,
)

from tagwire_common.errors import Timeout
from tagwire._engine import collective_tags
from tagwire._progress import placement

cdef enum:
    MOST_INTERRUPTED_SENDS = 1024
    LONG_COPY_BYTES = 64 << 10

cdef dict CODES = collective_tags.CODES
cdef int NUMBER_SHIFT = collective_tags.NUMBER_SHIFT, CODE_SHIFT = collective_tags.CODE_SHIFT


class Repeated(BaseException):
    """The collective that is beginning is the program's repetition of one that was interrupted."""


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
cdef class Communicator:
    def __init__(self, session, int64_t context, members, name):
        self.session, self.loop, self.context, self.name = session, session.loop, context, name
        attach(session)
        self.interrupted_sends = {}
        self.members = tuple(members)
        self.rank, self.size = self.members.index(self.loop.engine.rank), len(self.members)
        self.scope = Scope(context, self.members, self.rank)
        shm = self.loop.transports.shm
        self.shares_memory = shm is not None and set(shm.local_ranks).issuperset(self.members)
        if self.shares_memory and self.loop.oversubscribed:
            self.shared_cores = session.config.cores
        self.boundaries = placement.node_boundaries(self.members, session.config.first_ranks)
        session.comms[context] = self
        cdef int64_t now = self.loop.begin_call()
        try:
            self.loop.engine.failures.open_scope(self.scope, now)
        finally:
            self.loop.end_call(now)

    def derive(self, members, key):
        from hashlib import blake2b

        members = tuple([PyNumber_Index(member) + 0 for member in members])
        digest = blake2b(repr((self.context, members, key)).encode(), digest_size=8).digest()
        context = int.from_bytes(digest, "little") & EVERY_BIT & ~headers.INTERNAL
        return Communicator(self.session, context, members, f"comm-{context >> 47:04x}")

    def recent_collectives(self):
        first = max(1, self.collectives - RECENT_COLLECTIVES + 1)
        return [self.recent[number % RECENT_COLLECTIVES] for number in range(first, self.collectives + 1)]

    cpdef int64_t begin_collective(self, str operation, int root=-1, int64_t signature=0) except -1:
        cdef Operation refused
        cdef int64_t code = CODES.get(operation, 0), kind = code << CODE_SHIFT | root + 1
        if self.interrupted is not None:
            if self.interrupted.key == self.key_of(kind, signature):
                raise Repeated
            self.interrupted = None
        self.collectives += 1
        cdef int64_t tag = (self.collectives << NUMBER_SHIFT | kind) & EVERY_BIT
        self.recent[self.collectives % RECENT_COLLECTIVES], self.signature = tag, signature
        if self.starting is not None:
            self.starting.tag = tag
        cdef int64_t lane = self.context | headers.INTERNAL
        if signature >= headers.SIZED and self.loop.engine.mismatches.differs(lane, tag, signature):
            now = self.loop.begin_call()
            try:
                self.loop.engine.mismatches.suspect(lane, tag)
            finally:
                self.loop.end_call(now)
        if self.loop.engine.failures.any and (self.scope.failed or self.is_revoked()):
            refused = self.operation(states.TASK, -1, tag, True)
            refused.failure = states.REVOKED if self.is_revoked() else states.PEER_FAILED
            refused.culprit = self.members[self.scope.failed[0]] if self.scope.failed else -1
            raise refused.error
        return tag

    cdef tuple key_of(self, int64_t tag, int64_t signature):
        """What a blocking collective has in common with a repetition of it."""
        reduction = getattr(self.blocking_op, "name", None)  # The program's own functions may be made anew each time.
        sizes = [(<Buffer>result).nbytes for result in self.results or ()]
        return self.blocking_call, reduction, tag & (<int64_t>1 << NUMBER_SHIFT) - 1, signature, sizes

    def is_interrupted(self, str operation):
        return self.interrupted is not None and collective_tags.decode(self.interrupted.key[2])[1] == operation

    cpdef object borrow(self, data, bint is_result=False):
        if data is None or type(data) is bytes:
            return data
        if type(data) is list:
            return [self.borrow(piece, is_result) for piece in data]
        cdef Buffer whole = buffer_of(data, is_result)
        self.note_borrowed(whole, is_result)
        return slice_of(whole, 0, whole.nbytes)

    cdef void note_borrowed(self, Buffer whole, bint is_result) except *:
        if is_result and self.results is None:
            self.results = [whole]
        elif not is_result and self.operands is None:
            self.operands = [whole]
        else:
            (self.results if is_result else self.operands).append(whole)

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

    cpdef Operation isend(self, data, dest, tag, bint sync=False, bint is_object=False, int64_t signature=0):
        cdef int peer_rank = self.world_rank(dest, False)
        cdef Operation send = self.operation(states.SEND, peer_rank, checked_tag(tag, False), signature != 0)
        cdef ProgressLoop loop = self.loop
        cdef Peer peer
        send.buffer, send.sync, send.is_object, send.signature = buffer_of(data, False), sync, is_object, signature
        if self.interrupted_sends and not signature and (earlier := self.repeated_by(send)) is not None:
            return earlier
        cdef int64_t now = loop.begin_call()
        try:
            peer = loop.engine.peers.get(send.peer)
            peer.connection.prepare()
            if peer.connection.queued or not peer.account(send.context).covers(send.buffer.nbytes):
                loop.progress(None, now)  # Room or credit may have come.
            loop.engine.send(send, now)
        finally:
            loop.end_call(now)
        return send

    cpdef void send(self, data, dest, tag, bint sync, bint is_object, str call) except *:
        cdef Buffer buffer = buffer_of(data, False)
        cdef Operation send = self.isend(buffer, dest, tag, sync, is_object)
        try:
            self.complete(send, call)
        except BaseException:
            if not send.failure:
                self.carry_on(send, buffer)
            raise

    cdef void carry_on(self, Operation send, Buffer data) except *:
        """For a send whose call was interrupted.

        Its receiver may have seen it, or be unable to answer, so it cannot be taken back. It goes on from a copy, and
        is remembered, so that a program that repeats the call does not send the message twice.
        """
        interrupts.hold()
        try:
            if send.buffer is not None:
                self.loop.relocate([send.buffer])
            if send.result is None:
                send.result = data.digest()
            self.interrupted_sends[send.peer, send.tag] = send
            if len(self.interrupted_sends) > MOST_INTERRUPTED_SENDS:
                del self.interrupted_sends[next(iter(self.interrupted_sends))]
        finally:
            interrupts.release()

    cdef Operation repeated_by(self, Operation send):
        cdef Operation earlier = self.interrupted_sends.pop((send.peer, send.tag), None)
        if earlier is None or earlier.sync != send.sync or earlier.is_object != send.is_object:
            return None
        interrupts.hold()
        try:
            return earlier if earlier.result == send.buffer.digest() else None
        finally:
            interrupts.release()

    cpdef Operation irecv(self, into, source, tag, mask=None, int64_t signature=0):
        cdef Operation receive = self.wanted(states.RECEIVE, source, tag, mask, signature != 0)
        receive.signature = signature
        return self.post(with_buffer(receive, into))

    cpdef Operation start_receive(self, into, source, tag, mask=None):
        cdef Buffer room = None if into is None else buffer_of(into, True)
        cdef Operation receive = self.irecv(room, source, tag, mask)
        if receive.done and receive.nbytes >= LONG_COPY_BYTES and not receive.failure:
            try:
                interrupts.attempt()
            except BaseException:
                self.put_back(receive, receive.buffer if room is None else room)
                raise
        return receive

    def probe(self, source, tag, mask=None, bint claim=False):
        return self.post(self.wanted(states.CLAIM if claim else states.PROBE, source, tag, mask, False))

    cdef Operation post(self, Operation receive):
        cdef int64_t now = self.loop.begin_call()
        try:
            self.loop.engine.receive(receive, now)
        finally:
            self.loop.end_call(now)
        return receive

    def iprobe(self, source, tag, mask=None, bint claim=False):
        cdef Operation probe = self.wanted(states.CLAIM if claim else states.PROBE, source, tag, mask, False)
        cdef bint busy = self.loop.poll()
        cdef int64_t now = self.loop.begin_call()
        try:
            self.loop.engine.try_receive(probe, now)
        finally:
            self.loop.end_call(now)
        if probe.failure:
            raise probe.error
        if probe.done:
            return probe
        polled_in_vain(busy)

    cpdef Operation irecv_claimed(self, Operation probe, into):
        cdef Operation receive = with_buffer(self.operation(states.RECEIVE, probe.peer, probe.tag, False), into)
        cdef Message message
        cdef int64_t now = self.loop.begin_call()
        try:
            message = probe.result if isinstance(probe.result, Message) else None
            is_here = message is not None and (message.queued or message in self.loop.engine.receiver.claimed)
            if not is_here and (message is None or not self.is_revoked()):
                raise ValueError("this message was not claimed, or has been received already")
            receive.claim, probe.result = probe, None
            self.loop.engine.receive_claimed(message, receive)
        finally:
            self.loop.end_call(now)
        return receive

    cpdef int source_of(self, Operation operation) except -2:
        return self.scope.ranks.get(operation.peer, -1)

    cpdef void complete(
        self, Operation operation, str call, timeout=None, Buffer target=None, Operation after=None
    ) except *:
        if operation.done and not operation.failure and after is None:
            if self.loop.trace is not None:
                self.loop.record_call(call, self.loop.transports.backlog.now)
            return
        cdef bint receives = states.RECEIVE <= operation.kind <= states.CLAIM
        interrupts.hold()
        try:
            try:
                self.wait_for(operation, call, timeout, after)
            except BaseException as error:
                if not receives or self.withdraw(operation, target, call) or (after is not None and after.failure):
                    raise
                interrupts.raise_after_return(error)
            if operation.cancelled or not operation.done:
                raise Timeout(f"rank {self.rank}: {call} found no {describe_wanted(self, operation)} in {timeout} s")
            if operation.failure:
                raise operation.error
        finally:
            interrupts.release()

    cdef void wait_for(self, Operation operation, str call, timeout, Operation after) except *:
        cdef int64_t began
        if after is not None:
            began = self.loop.begin_traced_call()
            try:
                wait_in_step([after], call)
                if after.failure:
                    raise after.error
                wait_in_step([operation], call)
            finally:
                self.loop.end_traced_call(call, began)
        elif not operation.done:
            check_timeout(timeout)
            if not wait_one(operation, call, timeout):
                if operation.kind == states.SEND or cancel(operation):
                    return
                wait_one(operation, call, None)  # It has matched, and the timeout covers only that.
            if operation.kind != states.RECEIVE and not operation.failure:  # A receive has more to do first.
                interrupts.attempt()

    cdef bint withdraw(self, Operation receive, Buffer target, str call) except -1:
        """Leaves things as if the receive had never been posted. False if it has failed, which cannot be undone."""
        if cancel(receive):
            return True
        finish_regardless(receive, call)
        if receive.failure:
            return False
        self.put_back(receive, receive.buffer if receive.allocates else target)
        return True

    cpdef void put_back(self, Operation operation, Buffer data=None) except *:
        cdef Operation claim = operation.claim
        if operation.kind == states.PROBE:
            return
        cdef int64_t now = self.loop.begin_call()
        try:
            message = self.loop.engine.receiver.put_back(operation, data, claim is not None and claim.keeps_claim, now)
            if claim is not None:
                claim.result = message
        finally:
            self.loop.end_call(now)

    def start(self, schedule):
        cdef Operation operation = self.operation(states.TASK, -1, 0, True), outer = self.starting
        self.starting = operation
        try:
            begin_task(operation, schedule, self.session.schedules)
        finally:
            self.starting = outer
        return operation

    def has_unfinished_sends(self):
        return self.loop.metrics.words[metrics.QUEUE_DEPTH + metrics.SEND] > 0

    def failed(self):
        return list(self.scope.failed)

    def acknowledge_failures(self, count):
        self.scope.acknowledged = max(self.scope.acknowledged, min(count, len(self.scope.failed)))
        return self.scope.acknowledged

    def revoke(self):
        self.session.revoke(self.context)

    cpdef bint is_revoked(self) except -1:
        return self.loop.engine.failures.is_revoked(self.context)

    def agree(self, flag):
        cdef Operation decision = self.operation(states.AGREEMENT, -1, 0, False)
        cdef int64_t checked_flag = PyNumber_Index(flag)
        self.agreements += 1
        known = [self.members[rank] for rank in self.scope.failed[:self.scope.acknowledged]]
        self.session.vote(decision, self.agreements, self.members, checked_flag, known)
        return decision

    def decide(self, flag, str call):
        cdef Operation vote
        repeats = self.interrupted_vote is not None and self.interrupted_vote[0] == call
        vote = self.interrupted_vote[1] if repeats else self.agree(flag)
        self.interrupted_vote = call, vote
        self.complete(vote, call)
        self.interrupted_vote = None
        return vote.result


cdef Operation with_buffer(Operation receive, object into):
    receive.allocates = into is None
    if into is not None:
        receive.buffer = buffer_of(into, True)
    return receive


cdef str describe_wanted(Communicator comm, Operation receive):
    source = "any rank" if receive.peer < 0 else f"rank {comm.source_of(receive)}"
    if not receive.mask:
        return f"message from {source}"
    masked = "" if receive.mask == EVERY_BIT else f" under mask {<object>receive.mask:#x}"
    return f"message from {source} with tag {receive.tag}{masked}"
