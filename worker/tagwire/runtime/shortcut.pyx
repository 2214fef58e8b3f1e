"""The direct path for eager messages through shared memory.

It makes no operation and no packet object: it writes into the ring, or takes the next packet straight out of it. It
applies only where the general path would do exactly the same, and leaves everything else to that.
`lane` is headers.INTERNAL for a collective's messages, and otherwise 0.
"""

from libc.string cimport memcpy

from tagwire._native cimport headers, metrics, states
from tagwire._native.rings cimport Ring
from tagwire._native.system cimport monotonic_ns, relax
from tagwire.core.credit cimport Account
from tagwire.runtime.driver cimport Driver
from tagwire.transport.shm cimport ShmRoute

cdef enum:
    SPIN_NS = 10_000
    YIELDING_NS = 300_000
    WHOLE = headers.FIRST | headers.LAST


cdef inline Peer direct_peer(Channel channel, int64_t rank):
    cdef Driver driver = channel.driver
    if driver.owner or driver.overdue or driver.trace is not None or driver.engine.failures.any:
        return None
    if not 0 <= rank < channel.size:
        return None
    cdef Peer peer = <Peer>driver.engine.peers.table[<Py_ssize_t>channel.members[rank]]
    return peer if peer is not None and peer.route.transport == metrics.SHM else None


cdef bint send_direct(
    Channel channel, int lane, const char* data, Py_ssize_t nbytes, int64_t dest, int64_t tag, int flags
) except -1:
    cdef Peer peer = direct_peer(channel, dest)
    if peer is None or tag < 0 or peer.state != states.ALIVE or peer.held_count or peer.route.queued:
        return False
    cdef Driver driver = channel.driver
    cdef Ring ring = (<ShmRoute>peer.route).outgoing
    cdef int64_t context = channel.context | lane
    cdef Account account = peer.internal if lane else peer.user
    if nbytes > ring.fragment_bytes or not account.covers(nbytes):
        return False
    if not driver.engine.sender.is_eager(peer, context, nbytes):
        return False
    cdef char* target = ring.reserve(nbytes)
    cdef int64_t until = 0 if target != NULL or driver.oversubscribed else monotonic_ns() + SPIN_NS
    while target == NULL:
        if monotonic_ns() > until:
            return False
        relax()
        target = ring.reserve(nbytes)
    cdef int64_t number = driver.engine.sender.count_departure(peer, metrics.EAGER, context, tag, nbytes)
    driver.metrics.add_for_peer(peer.rank, metrics.PACKETS_SENT)
    account.spend(nbytes)
    memcpy(target, data, nbytes)
    ring.publish(PacketHeader(headers.VERSION, headers.EAGER, WHOLE | flags, nbytes, context, tag, nbytes, number))
    driver.note_activity()
    ring.notify()
    return True


cdef inline Peer next_to_match(Channel channel, int64_t source):
    """The peer, if nothing stands between its next packet and a receive made now."""
    if channel.driver.engine.receiver.posted.count or channel.driver.engine.receiver.unexpected.count:
        return None
    return direct_peer(channel, source)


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
    cdef int64_t began = monotonic_ns(), now = began
    if driver.wire_descriptor >= 0 or driver.switch.backlog.routes:
        return False
    while ring.peek() == NULL:
        if now - began > YIELDING_NS or now < driver.yield_again_at or (not only_this_ring and driver.inbox.ready()):
            return False
        now = driver.yield_core(now)
        if next_to_match(channel, source) is None:
            return False
    arrival.waited = now - began
    return True


cdef Peer await_direct(Channel channel, int lane, int64_t source, int64_t tag, Arrival* arrival):
    """The peer whose next packet is a whole eager message that this receive would match, if there is one soon."""
    cdef Peer peer = next_to_match(channel, source)
    cdef Driver driver = channel.driver
    if peer is None or tag < ANY:
        return None
    cdef Ring ring = (<ShmRoute>peer.route).incoming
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
        elif not spin_for(driver, ring, only_this_ring, arrival):
            return None
    cdef PacketHeader* header = ring.peek()
    if header.kind != headers.EAGER or header.flags & WHOLE != WHOLE or header.context != channel.context | lane:
        return None
    if tag != ANY and tag != header.tag:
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


cdef bint receive_direct(
    Channel channel, int lane, char* target, Py_ssize_t capacity, int64_t source, int64_t tag, Envelope* envelope
) except -1:
    cdef Arrival arrival
    cdef Peer peer = await_direct(channel, lane, source, tag, &arrival)
    if peer is None or arrival.header.size > capacity:
        return False
    memcpy(target, arrival.payload, arrival.header.size)
    take_direct(channel, peer, source, &arrival, envelope)
    return True
