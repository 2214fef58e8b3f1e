"""The direct path for eager messages.

It makes no operation: it writes into the ring or the frame, and takes a message straight out of the ring or the
unexpected queue. It applies only where the general path would do exactly the same, and leaves all else to that.
`signature` is that of a collective's message, and otherwise 0.
"""

from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.string cimport memcpy

from tagwire._native cimport headers, metrics, states
from tagwire._native.buffers cimport Buffer
from tagwire._native.headers cimport EVERY_BIT, Packet
from tagwire._native.rings cimport Ring
from tagwire._native.system cimport monotonic_ns, relax
from tagwire._engine.credit cimport Account
from tagwire._engine.matching cimport Entry
from tagwire._engine.operation cimport Message
from tagwire._progress.loop cimport ProgressLoop
from tagwire._transport.shm cimport ShmConnection

cdef extern from "Python.h":
    Py_ssize_t PyLong_AsSsize_t(PyObject* number)

cdef enum:
    SPIN_NS = 10_000
    YIELDING_NS = 300_000
    WHOLE = headers.FIRST | headers.LAST


cdef Entry wanted = Entry(0, 0, 0)  # The engine's lock guards it.


cdef inline bint is_open(ProgressLoop loop) noexcept:
    return not (loop.owner or loop.overdue or loop.trace is not None or loop.engine.failures.any)


cdef inline Peer direct_peer(Communicator comm, int64_t rank):
    if not is_open(comm.loop) or not 0 <= rank < comm.size:
        return None
    cdef Py_ssize_t world_rank = PyLong_AsSsize_t(PyTuple_GET_ITEM(comm.members, rank))
    return <Peer>PyList_GET_ITEM(comm.loop.engine.peers.table, world_rank)


cdef void send_in_frame(ProgressLoop loop, Peer peer, PacketHeader* header, const char* data) except *:
    cdef Packet packet = Packet.__new__(Packet)
    packet.load(header)
    packet.payload = Buffer.__new__(Buffer)
    packet.payload.address, packet.payload.nbytes = <char*>data, header.size
    loop.begin_call()
    try:
        peer.connection.send(packet)
    finally:
        loop.leave()


cdef bint send_direct(
    Communicator comm, int64_t signature, const char* data, Py_ssize_t nbytes, int64_t dest, int64_t tag, int flags
) except -1:
    cdef Peer peer = direct_peer(comm, dest)
    if peer is None or tag < 0 or peer.state != states.ALIVE or peer.held_count or peer.connection.queued:
        return False
    cdef ProgressLoop loop = comm.loop
    cdef int lane = signature != 0
    cdef int64_t context = comm.context | lane
    cdef Account account = peer.internal if lane else peer.user
    cdef Ring ring = None
    cdef char* target = NULL
    if not account.covers(nbytes) or not loop.engine.sender.is_eager(peer, context, nbytes):
        return False
    if comm.interrupted_sends and not lane and (peer.rank, tag) in comm.interrupted_sends:
        return False
    if peer.connection.transport == metrics.SHM:
        ring = (<ShmConnection>peer.connection).outgoing
        target = await_room(loop, ring, nbytes) if nbytes <= ring.fragment_bytes else NULL
        if target == NULL:
            return False
    elif peer.connection.transport == metrics.ZMQ:
        peer.connection.prepare()
    else:
        return False
    cdef int64_t number = loop.engine.sender.count_departure(peer, metrics.EAGER, context, tag, nbytes)
    cdef PacketHeader header = PacketHeader(
        headers.VERSION, headers.EAGER, flags, nbytes, context, tag, nbytes, number, signature
    )
    loop.metrics.add_for_peer(peer.rank, metrics.PACKETS_SENT)
    account.spend(nbytes)
    if ring is None:
        send_in_frame(loop, peer, &header, data)
        return True
    memcpy(target, data, nbytes)
    header.flags |= WHOLE
    ring.publish(header)
    loop.note_activity()
    ring.notify()
    return True


cdef inline char* await_room(ProgressLoop loop, Ring ring, Py_ssize_t nbytes) noexcept:
    cdef char* target = ring.reserve(nbytes)
    cdef int64_t until = 0 if target != NULL or loop.oversubscribed else monotonic_ns() + SPIN_NS
    while target == NULL and monotonic_ns() <= until:
        relax()
        target = ring.reserve(nbytes)
    return target


cdef inline Peer next_to_match(Communicator comm, int64_t source):
    """The peer, if nothing stands between its next packet and a receive made now."""
    if comm.loop.engine.receiver.posted.count or comm.loop.engine.receiver.unexpected.count:
        return None
    cdef Peer peer = direct_peer(comm, source)
    return peer if peer is not None and peer.connection.transport == metrics.SHM else None


cdef bint spin_for(ProgressLoop loop, Ring ring, bint only_this_ring, Arrival* arrival) noexcept:
    cdef int64_t began = monotonic_ns()
    cdef int turns = 0
    while ring.peek() == NULL:
        turns += 1
        if turns % 4 == 0:
            arrival.waited = monotonic_ns() - began
            if arrival.waited > SPIN_NS or (not only_this_ring and loop.inbox.ready() and ring.peek() == NULL):
                return False
        relax()
    return True


cdef bint yield_for(Communicator comm, int64_t source, Ring ring, bint only_this_ring, Arrival* arrival) except -1:
    """Where ranks share cores. Other threads run meanwhile, so each turn checks everything anew."""
    cdef ProgressLoop loop = comm.loop
    cdef int64_t began = monotonic_ns(), now = began, until = began + loop.cores.patience * YIELDING_NS
    if loop.wire_descriptor >= 0 or loop.transports.backlog.connections:
        return False
    while ring.peek() == NULL:
        if now > until or now < loop.yield_again_at or (not only_this_ring and loop.inbox.ready()):
            return False
        now = loop.yield_core(now)
        if next_to_match(comm, source) is None:
            return False
    arrival.waited = now - began
    return True


cdef Peer await_direct(Communicator comm, int64_t signature, int64_t source, int64_t tag, Arrival* arrival):
    """The peer whose next packet is a whole eager message that this receive would match, if there is one soon."""
    cdef Peer peer = next_to_match(comm, source)
    cdef ProgressLoop loop = comm.loop
    if peer is None or tag < ANY:
        return None
    cdef Ring ring = (<ShmConnection>peer.connection).incoming
    cdef int lane = signature != 0
    cdef bint only_this_ring
    arrival.waited = 0
    if ring.peek() == NULL:
        if lane and not comm.running:
            return None
        loop.note_activity()
        # What other rings hold during a collective is mostly its next steps, which can wait there.
        only_this_ring = lane and not loop.metrics.words[metrics.QUEUE_DEPTH + metrics.SEND]
        if loop.oversubscribed:
            if not yield_for(comm, source, ring, only_this_ring, arrival):
                return None
            if lane and comm.size == loop.inbox.count:
                loop.cores.even_out(arrival.waited)
        elif not spin_for(loop, ring, only_this_ring, arrival):
            return None
    cdef PacketHeader* header = ring.peek()
    if header.kind != headers.EAGER or header.flags & WHOLE != WHOLE or header.context != comm.context | lane:
        return None
    if (tag != ANY and tag != header.tag) or header.signature != signature:
        return None
    arrival.header, arrival.payload = header, ring.payload()
    return peer


cdef int take_direct(Communicator comm, Peer peer, int source, Arrival* arrival, Envelope* envelope) except -1:
    cdef ProgressLoop loop = comm.loop
    cdef PacketHeader* header = arrival.header
    cdef int64_t context = header.context
    envelope[0] = Envelope(source, header.tag, header.size, header.flags & headers.OBJECT)
    (<ShmConnection>peer.connection).incoming.consume()
    loop.note_activity()
    loop.metrics.observe(metrics.MATCH_EXPECTED, arrival.waited)
    loop.metrics.add(metrics.BLOCKED_NS, arrival.waited)
    loop.engine.receiver.count_match(peer, context, metrics.EAGER, envelope.nbytes, envelope.nbytes)
    loop.metrics.add_for_peer(peer.rank, metrics.PACKETS_TAKEN)
    return 0


cdef bint receive_unexpected(
    Communicator comm, int64_t signature, char* target, Py_ssize_t capacity, int64_t source, int64_t tag, Envelope* envelope
) except -1:
    cdef ProgressLoop loop = comm.loop
    cdef Message message
    if not (is_open(loop) and ANY <= source < comm.size and ANY <= tag):
        return False
    cdef int64_t now = loop.begin_call()
    try:
        wanted.context, wanted.signature = comm.context | (signature != 0), signature
        wanted.peer = ANY if source == ANY else comm.members[source]
        wanted.tag, wanted.mask = max(tag, 0), 0 if tag == ANY else EVERY_BIT
        message = loop.engine.receiver.take_whole(wanted, capacity, now)
    finally:
        loop.leave()
    if message is None:
        return False
    if message.nbytes:
        memcpy(target, message.stash.address, message.nbytes)
    if source == ANY:
        source = comm.scope.ranks[message.peer]
    envelope[0] = Envelope(source, message.tag, message.nbytes, message.is_object)
    return True


cdef bint receive_direct(
    Communicator comm, int64_t signature, char* target, Py_ssize_t capacity, int64_t source, int64_t tag, Envelope* envelope
) except -1:
    cdef Arrival arrival
    if comm.loop.engine.receiver.unexpected.count:
        return receive_unexpected(comm, signature, target, capacity, source, tag, envelope)
    cdef Peer peer = await_direct(comm, signature, source, tag, &arrival)
    if peer is None or arrival.header.size > capacity or (signature and arrival.header.size < capacity):
        return False
    memcpy(target, arrival.payload, arrival.header.size)
    take_direct(comm, peer, source, &arrival, envelope)
    return True
