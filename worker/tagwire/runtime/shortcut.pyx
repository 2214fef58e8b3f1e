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
from tagwire.core.credit cimport Account
from tagwire.core.matching cimport Entry
from tagwire.core.operation cimport Message
from tagwire.runtime.driver cimport Driver
from tagwire.transport.shm cimport ShmRoute

cdef extern from "Python.h":
    Py_ssize_t PyLong_AsSsize_t(PyObject* number)

cdef enum:
    SPIN_NS = 10_000
    YIELDING_NS = 300_000
    WHOLE = headers.FIRST | headers.LAST


cdef Entry wanted = Entry(0, 0, 0)  # The engine's lock guards it.


cdef inline bint is_open(Driver driver) noexcept:
    return not (driver.owner or driver.overdue or driver.trace is not None or driver.engine.failures.any)


cdef inline Peer direct_peer(Channel channel, int64_t rank):
    if not is_open(channel.driver) or not 0 <= rank < channel.size:
        return None
    cdef Py_ssize_t world_rank = PyLong_AsSsize_t(PyTuple_GET_ITEM(channel.members, rank))
    return <Peer>PyList_GET_ITEM(channel.driver.engine.peers.table, world_rank)


cdef void send_in_frame(Driver driver, Peer peer, PacketHeader* header, const char* data) except *:
    cdef Packet packet = Packet.__new__(Packet)
    packet.load(header)
    packet.payload = Buffer.__new__(Buffer)
    packet.payload.address, packet.payload.nbytes = <char*>data, header.size
    driver.begin_call()
    try:
        peer.route.send(packet)
    finally:
        driver.leave()


cdef bint send_direct(
    Channel channel, int64_t signature, const char* data, Py_ssize_t nbytes, int64_t dest, int64_t tag, int flags
) except -1:
    cdef Peer peer = direct_peer(channel, dest)
    if peer is None or tag < 0 or peer.state != states.ALIVE or peer.held_count or peer.route.queued:
        return False
    cdef Driver driver = channel.driver
    cdef int lane = signature != 0
    cdef int64_t context = channel.context | lane
    cdef Account account = peer.internal if lane else peer.user
    cdef Ring ring = None
    cdef char* target = NULL
    if not account.covers(nbytes) or not driver.engine.sender.is_eager(peer, context, nbytes):
        return False
    if channel.interrupted_sends and not lane and (peer.rank, tag) in channel.interrupted_sends:
        return False
    if peer.route.transport == metrics.SHM:
        ring = (<ShmRoute>peer.route).outgoing
        target = await_room(driver, ring, nbytes) if nbytes <= ring.fragment_bytes else NULL
        if target == NULL:
            return False
    elif peer.route.transport == metrics.ZMQ:
        peer.route.prepare()
    else:
        return False
    cdef int64_t number = driver.engine.sender.count_departure(peer, metrics.EAGER, context, tag, nbytes)
    cdef PacketHeader header = PacketHeader(
        headers.VERSION, headers.EAGER, flags, nbytes, context, tag, nbytes, number, signature
    )
    driver.metrics.add_for_peer(peer.rank, metrics.PACKETS_SENT)
    account.spend(nbytes)
    if ring is None:
        send_in_frame(driver, peer, &header, data)
        return True
    memcpy(target, data, nbytes)
    header.flags |= WHOLE
    ring.publish(header)
    driver.note_activity()
    ring.notify()
    return True


cdef inline char* await_room(Driver driver, Ring ring, Py_ssize_t nbytes) noexcept:
    cdef char* target = ring.reserve(nbytes)
    cdef int64_t until = 0 if target != NULL or driver.oversubscribed else monotonic_ns() + SPIN_NS
    while target == NULL and monotonic_ns() <= until:
        relax()
        target = ring.reserve(nbytes)
    return target


cdef inline Peer next_to_match(Channel channel, int64_t source):
    """The peer, if nothing stands between its next packet and a receive made now."""
    if channel.driver.engine.receiver.posted.count or channel.driver.engine.receiver.unexpected.count:
        return None
    cdef Peer peer = direct_peer(channel, source)
    return peer if peer is not None and peer.route.transport == metrics.SHM else None


cdef bint spin_for(Driver driver, Ring ring, bint only_this_ring, Arrival* arrival) noexcept:
    cdef int64_t began = monotonic_ns()
    cdef int turns = 0
    while ring.peek() == NULL:
        turns += 1
        if turns % 4 == 0:
            arrival.waited = monotonic_ns() - began
            if arrival.waited > SPIN_NS or (not only_this_ring and driver.inbox.ready() and ring.peek() == NULL):
                return False
        relax()
    return True


cdef bint yield_for(Channel channel, int64_t source, Ring ring, bint only_this_ring, Arrival* arrival) except -1:
    """Where ranks share cores. Other threads run meanwhile, so each turn checks everything anew."""
    cdef Driver driver = channel.driver
    cdef int64_t began = monotonic_ns(), now = began, until = began + driver.cores.patience * YIELDING_NS
    if driver.wire_descriptor >= 0 or driver.switch.backlog.routes:
        return False
    while ring.peek() == NULL:
        if now > until or now < driver.yield_again_at or (not only_this_ring and driver.inbox.ready()):
            return False
        now = driver.yield_core(now)
        if next_to_match(channel, source) is None:
            return False
    arrival.waited = now - began
    return True


cdef Peer await_direct(Channel channel, int64_t signature, int64_t source, int64_t tag, Arrival* arrival):
    """The peer whose next packet is a whole eager message that this receive would match, if there is one soon."""
    cdef Peer peer = next_to_match(channel, source)
    cdef Driver driver = channel.driver
    if peer is None or tag < ANY:
        return None
    cdef Ring ring = (<ShmRoute>peer.route).incoming
    cdef int lane = signature != 0
    cdef bint only_this_ring
    arrival.waited = 0
    if ring.peek() == NULL:
        if lane and not channel.running:
            return None
        driver.note_activity()
        # What other rings hold during a collective is mostly its next steps, which can wait there.
        only_this_ring = lane and not driver.metrics.words[metrics.QUEUE_DEPTH + metrics.SEND]
        if driver.oversubscribed:
            if not yield_for(channel, source, ring, only_this_ring, arrival):
                return None
            if lane and channel.size == driver.inbox.count:
                driver.cores.even_out(arrival.waited)
        elif not spin_for(driver, ring, only_this_ring, arrival):
            return None
    cdef PacketHeader* header = ring.peek()
    if header.kind != headers.EAGER or header.flags & WHOLE != WHOLE or header.context != channel.context | lane:
        return None
    if (tag != ANY and tag != header.tag) or header.signature != signature:
        return None
    arrival.header, arrival.payload = header, ring.payload()
    return peer


cdef int take_direct(Channel channel, Peer peer, int source, Arrival* arrival, Envelope* envelope) except -1:
    cdef Driver driver = channel.driver
    cdef PacketHeader* header = arrival.header
    cdef int64_t context = header.context
    envelope[0] = Envelope(source, header.tag, header.size, header.flags & headers.OBJECT)
    (<ShmRoute>peer.route).incoming.consume()
    driver.note_activity()
    driver.metrics.observe(metrics.MATCH_EXPECTED, arrival.waited)
    driver.metrics.add(metrics.BLOCKED_NS, arrival.waited)
    driver.engine.receiver.count_match(peer, context, metrics.EAGER, envelope.nbytes, envelope.nbytes)
    driver.metrics.add_for_peer(peer.rank, metrics.PACKETS_TAKEN)
    return 0


cdef bint receive_unexpected(
    Channel channel, int64_t signature, char* target, Py_ssize_t capacity, int64_t source, int64_t tag, Envelope* envelope
) except -1:
    cdef Driver driver = channel.driver
    cdef Message message
    if not (is_open(driver) and ANY <= source < channel.size and ANY <= tag):
        return False
    cdef int64_t now = driver.begin_call()
    try:
        wanted.context, wanted.signature = channel.context | (signature != 0), signature
        wanted.peer = ANY if source == ANY else channel.members[source]
        wanted.tag, wanted.mask = max(tag, 0), 0 if tag == ANY else EVERY_BIT
        message = driver.engine.receiver.take_whole(wanted, capacity, now)
    finally:
        driver.leave()
    if message is None:
        return False
    if message.nbytes:
        memcpy(target, message.stash.address, message.nbytes)
    if source == ANY:
        source = channel.scope.ranks[message.peer]
    envelope[0] = Envelope(source, message.tag, message.nbytes, message.is_object)
    return True


cdef bint receive_direct(
    Channel channel, int64_t signature, char* target, Py_ssize_t capacity, int64_t source, int64_t tag, Envelope* envelope
) except -1:
    cdef Arrival arrival
    if channel.driver.engine.receiver.unexpected.count:
        return receive_unexpected(channel, signature, target, capacity, source, tag, envelope)
    cdef Peer peer = await_direct(channel, signature, source, tag, &arrival)
    if peer is None or arrival.header.size > capacity or (signature and arrival.header.size < capacity):
        return False
    memcpy(target, arrival.payload, arrival.header.size)
    take_direct(channel, peer, source, &arrival, envelope)
    return True
