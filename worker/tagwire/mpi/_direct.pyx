# Method descriptors check their `self`, and Cython's own functions do not.
# cython: binding=False, embedsignature=True, embedsignature.format=clinic
"""The plain cases of the calls that programs make most. The subclass has the others, as `_Send_` and so on.

Whatever needs a closer look goes there, which also gives the errors that mpi4py would.
"""

from cpython.buffer cimport PyBuffer_FillInfo, PyBuffer_IsContiguous, PyObject_CheckBuffer
from libc.stdint cimport int64_t
from libc.string cimport strcmp

from tagwire._collectives.blocks cimport run_move
from tagwire._collectives.steps cimport run_short_allreduce, run_short_barrier, run_short_bcast, run_short_reduce
from tagwire._native.buffers cimport Buffer, Exported, buffer_of, get_view, may_hold_objects
from tagwire._native.headers cimport EVERY_BIT
from tagwire._engine.operation cimport Operation
from tagwire.mpi._requests.fields cimport request_for
from tagwire._progress.communicator cimport Communicator
from tagwire._api.direct cimport (
    Receipt, check_tag_fits, exchange, plain, receive, receive_claimed, send_object, sent_directly,
)
from tagwire._progress.shortcut cimport ANY, send_direct

from tagwire_common.errors import Error, Truncated
from tagwire._datatypes.pickles import unpack

cdef enum:
    LARGEST_TAG = 0x7FFF_FFFF
    SHORT = 4096

cdef enum Holds:  # whose blocks a collective's buffer has
    ONE, ALL, ALL_AT_ROOT

cdef bint default_pickle = True
cdef object IN_PLACE, SUM, Datatype, RECEIVED


def use_default_pickle(bint default):
    global default_pickle
    default_pickle = default


def introduce(in_place, default_op, datatype_class, received):
    global IN_PLACE, SUM, Datatype, RECEIVED
    IN_PLACE, SUM, Datatype, RECEIVED = in_place, default_op, datatype_class, received


cdef class StatusFields:
    """In the order that Fortran's status has them."""

    cdef public int source, tag, error
    cdef public bint cancelled
    cdef public int64_t count

    def __cinit__(self):
        self.source = self.tag = ANY

    cpdef void _fill_(self, int source, int64_t tag, int64_t nbytes) except *:
        check_tag_fits(tag, LARGEST_TAG)
        self.source, self.tag, self.count, self.cancelled = source, <int>tag, nbytes, False

    def tomemory(self):
        """A live view of the fields as C integers, in the order of `py2f`."""
        cdef StatusMemory memory = StatusMemory.__new__(StatusMemory)
        memory.status = self
        return memoryview(memory).cast("i")


cdef class StatusMemory:
    cdef StatusFields status

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        cdef char* start = <char*>&self.status.source
        PyBuffer_FillInfo(buffer, self, start, <char*>(&self.status.count + 1) - start, False, flags)


cdef inline bint is_plain_send(Communicator core, dest, tag) noexcept:
    return core is not None and 0 <= plain(dest) < core.size and 0 <= plain(tag) <= LARGEST_TAG


cdef inline bint is_plain_receive(Communicator core, source, tag, status) noexcept:
    return (
        core is not None and ANY <= plain(source) < core.size and ANY <= plain(tag) <= LARGEST_TAG
        and (status is None or isinstance(status, StatusFields))
    )


cdef inline bint is_native(const char* format) noexcept:
    if format == NULL or not format[0]:
        return False
    format += format[0] == b"Z"
    return format[0] and not format[1]


cdef Exported plain_array(data, bint writable):
    cdef Exported array
    if not PyObject_CheckBuffer(data) or data is IN_PLACE:
        return None
    array = Exported.__new__(Exported)
    try:
        get_view(data, &array.view)
    except Exception:
        return None
    if (writable and array.view.readonly) or not is_native(array.view.format) or may_hold_objects(&array.view):
        return None
    array.address, array.nbytes = <char*>array.view.buf, array.view.len
    return array if PyBuffer_IsContiguous(&array.view, b"C") else None


cdef inline bint is_typed(spec) noexcept:
    return type(spec) is list or type(spec) is tuple


cdef Exported plain_buffer(spec, bint writable, int blocks=1):
    """`array`, `[array, datatype]` or `[array, count, datatype]`, where the datatype has no gaps. Otherwise None.

    The count is that of each of `blocks` blocks.
    """
    if not is_typed(spec):
        return plain_array(spec, writable)
    if not 2 <= len(spec) <= 3 or type(spec[-1]) is not Datatype:
        return None
    cdef int64_t tile = spec[-1]._tile_ * blocks, count
    cdef Exported array = plain_array(spec[0], writable)
    if array is None or tile <= 0:
        return None
    if len(spec) == 2:
        return None if array.nbytes % tile else array
    count = plain(spec[1])
    if not 0 <= count <= array.nbytes // tile:
        return None
    array.nbytes = count * tile
    return array


cdef inline int blocks_in(Holds holds, int size, bint is_root) noexcept:
    return 1 if holds == ONE else size if holds == ALL or is_root else 0


cdef Buffer plain_blocks(spec, bint writable, int blocks):
    """A plain buffer that is `blocks` equal blocks, and not empty. Otherwise None."""
    cdef Exported array = plain_buffer(spec, writable, blocks)
    return None if array is None or not array.nbytes or array.nbytes % (array.view.itemsize * blocks) else array


cdef object known_reduction(op, sendbuf, Exported own, recvbuf, Exported out):
    """How `op` combines these buffers, if they are alike and it has met their datatype before."""
    if type(op) is not type(SUM) or op._state_ is None or own.nbytes != out.nbytes:
        return None
    if is_typed(sendbuf) != is_typed(recvbuf):
        return None
    if is_typed(recvbuf):
        return op._state_.by_type.get(recvbuf[-1]._state_) if sendbuf[-1] is recvbuf[-1] else None
    if strcmp(own.view.format, out.view.format):
        return None
    return op._state_.by_code.get(out.view.format.decode("ascii"))


cdef inline object receive_and_describe(
    Communicator core, Buffer room, source, tag, loader, StatusFields status, str call, Receipt* receipt,
    Operation probe, Buffer data, dest, sendtag,
):
    """A blocking receive: of the message that `probe` has claimed, or beside a send of `data`, or alone."""
    receipt.largest_tag = EVERY_BIT if status is None else LARGEST_TAG
    try:
        if probe is not None:
            value = receive_claimed(core, probe, room, loader, receipt, call)
        elif data is not None:
            value = exchange(core, data, dest, sendtag, room, source, tag, loader, receipt, call)
        else:
            value = receive(core, room, source, tag, loader, receipt, call)
    except Truncated:
        describe(receipt, status)
        raise
    describe(receipt, status)
    return value


cdef inline void describe(Receipt* receipt, StatusFields status) except *:
    if status is not None:
        status._fill_(receipt.envelope.source, receipt.envelope.tag, receipt.envelope.nbytes)


def receive_now(
    Communicator core not None, into, source, tag, loader, StatusFields status, str call, Operation probe=None,
    outgoing=None,
):
    cdef Receipt receipt
    cdef Buffer room = None if into is None else buffer_of(into, True)
    data, dest, sendtag = outgoing or (None, None, None)
    return receive_and_describe(
        core, room, source, tag, loader, status, call, &receipt, probe,
        None if outgoing is None else buffer_of(data, False), dest, sendtag,
    )


cdef Communicator live_channel(MpiDirect comm):
    cdef Communicator core = comm._channel_ if comm._channel_ is not None else <Communicator?>comm._live_().core
    core.loop.note_caller()
    return core


cdef class MpiDirect:
    cdef public Communicator _channel_

    def Get_size(self):
        """Returns the number of ranks in the communicator."""
        return live_channel(self).size

    def Get_rank(self):
        """Returns this process's rank in the communicator, from 0."""
        return live_channel(self).rank

    @property
    def size(self):
        """The number of ranks in the communicator."""
        return self.Get_size()

    @property
    def rank(self):
        """This process's rank in the communicator, from 0."""
        return self.Get_rank()

    def Send(self, buf, dest, tag=0):
        """Sends a buffer, such as a NumPy array, to `dest`. A large message waits for its receive."""
        cdef Communicator core = self._channel_
        cdef Buffer data = plain_buffer(buf, False) if is_plain_send(core, dest, tag) else None
        if data is None:
            return self._Send_(buf, dest, tag)
        try:
            if not send_direct(core, 0, data.address, data.nbytes, dest, tag, 0):
                core.send(data, dest, tag, False, False, "Send")
        except Error as error:
            self._fail_(error)

    def Recv(self, buf, source=-1, tag=-1, status=None):
        """Waits for a message from `source` with `tag`, and writes it into `buf`. `status` says what arrived."""
        cdef Buffer room = plain_buffer(buf, True) if is_plain_receive(self._channel_, source, tag, status) else None
        if room is None:
            return self._Recv_(buf, source, tag, status)
        cdef Receipt receipt
        try:
            receive_and_describe(
                self._channel_, room, source, tag, None, <StatusFields>status, "Recv", &receipt, None, None, None, None
            )
        except Error as error:
            self._fail_(error)

    def Sendrecv(self, sendbuf, dest, sendtag=0, recvbuf=None, source=-1, recvtag=-1, status=None):
        """Sends one buffer while it receives another, so that a ring of ranks cannot deadlock."""
        cdef Communicator core = self._channel_
        cdef Buffer data = None, room = None
        cdef Receipt receipt
        if is_plain_send(core, dest, sendtag) and is_plain_receive(core, source, recvtag, status):
            data, room = plain_buffer(sendbuf, False), plain_buffer(recvbuf, True)
        if data is None or room is None:
            return self._Sendrecv_(sendbuf, dest, sendtag, recvbuf, source, recvtag, status)
        try:
            receive_and_describe(
                core, room, source, recvtag, None, status, "Sendrecv", &receipt, None, data, dest, sendtag
            )
        except Error as error:
            self._fail_(error)

    def Isend(self, buf, dest, tag=0):
        """Starts a `Send`, and returns its request. Leave `buf` unchanged until that completes."""
        cdef Communicator core = self._channel_
        cdef Buffer data = plain_buffer(buf, False) if is_plain_send(core, dest, tag) else None
        cdef Operation send
        if data is None:
            return self._Isend_(buf, dest, tag)
        try:
            if send_direct(core, 0, data.address, data.nbytes, dest, tag, 0):
                send = sent_directly(core, dest, tag)
            else:
                send = core.isend(data, dest, tag)
        except Error as error:
            self._fail_(error)
        return request_for(self._state_, send)

    def Irecv(self, buf, source=-1, tag=-1):
        """Starts a `Recv`, and returns its request. `buf` is filled once that completes."""
        cdef Communicator core = self._channel_
        cdef Buffer room = plain_buffer(buf, True) if is_plain_receive(core, source, tag, None) else None
        if room is None:
            return self._Irecv_(buf, source, tag)
        try:
            return request_for(self._state_, core.start_receive(room, source, tag), RECEIVED)
        except Error as error:
            self._fail_(error)

    def send(self, obj, dest, tag=0):
        """Sends any object that can be pickled to `dest`."""
        if not (default_pickle and is_plain_send(self._channel_, dest, tag)):
            return self._send_(obj, dest, tag)
        try:
            send_object(self._channel_, obj, dest, tag, False, "send")
        except Error as error:
            self._fail_(error)

    def recv(self, buf=None, source=-1, tag=-1, status=None):
        """Waits for an object from `source` with `tag`, and returns it."""
        cdef Receipt receipt
        if not (default_pickle and buf is None and is_plain_receive(self._channel_, source, tag, status)):
            return self._recv_(buf, source, tag, status)
        try:
            return receive_and_describe(
                self._channel_, None, source, tag, unpack, <StatusFields>status, "recv", &receipt, None, None, None, None
            )
        except Error as error:
            self._fail_(error)

    def Barrier(self):
        """Returns once every rank has called it."""
        if self._channel_ is None:
            return self._Barrier_()
        try:
            run_short_barrier(self._channel_, "Barrier")
        except Error as error:
            self._fail_(error)

    def Bcast(self, buf, root=0):
        """Copies `root`'s buffer into `buf` on every rank."""
        cdef Communicator core = self._channel_
        cdef Buffer data = plain_buffer(buf, root != core.rank) if is_plain_send(core, root, 0) else None
        if data is None or data.nbytes > SHORT:
            return self._Bcast_(buf, root)
        try:
            run_short_bcast(core, data, root, "Bcast")
        except Error as error:
            self._fail_(error)

    def Allreduce(self, sendbuf, recvbuf, op=...):
        """Combines all ranks' buffers element by element with `op`, into `recvbuf` on every rank."""
        op = SUM if op is ... else op
        operand = recvbuf if sendbuf is IN_PLACE else sendbuf
        cdef Exported out = plain_buffer(recvbuf, True)
        cdef Exported own = out if operand is recvbuf else plain_buffer(operand, False)
        how = None
        if self._channel_ is not None and out is not None and own is not None and out.nbytes <= SHORT:
            how = known_reduction(op, operand, own, recvbuf, out)
        if how is None:
            return self._Allreduce_(sendbuf, recvbuf, op)
        try:
            run_short_allreduce(self._channel_, own, out, how, "Allreduce")
        except Error as error:
            self._fail_(error)

    def Reduce(self, sendbuf, recvbuf, op=..., root=0):
        """Combines all ranks' buffers element by element with `op`, into `recvbuf` at `root`."""
        cdef Communicator core = self._channel_
        cdef Exported own = None, out = None
        op = SUM if op is ... else op
        how = None
        if is_plain_send(core, root, 0):
            is_root = root == core.rank
            operand = recvbuf if is_root and sendbuf is IN_PLACE else sendbuf
            result = recvbuf if is_root else sendbuf
            out = plain_buffer(result, is_root)
            own = out if operand is result else plain_buffer(operand, False)
            if out is not None and own is not None and out.nbytes <= SHORT:
                how = known_reduction(op, operand, own, result, out)
        if how is None:
            return self._Reduce_(sendbuf, recvbuf, op, root)
        try:
            run_short_reduce(core, own, out if root == core.rank else None, how, root, "Reduce")
        except Error as error:
            self._fail_(error)

    def Gather(self, sendbuf, recvbuf, root=0):
        """Puts every rank's buffer into `recvbuf` at `root`, in the order of the ranks."""
        if not self.move_blocks("gather", "Gather", sendbuf, ONE, recvbuf, ALL_AT_ROOT, root):
            self._Gather_(sendbuf, recvbuf, root)

    def Scatter(self, sendbuf, recvbuf, root=0):
        """Sends each rank an equal part of `root`'s `sendbuf`."""
        if not self.move_blocks("scatter", "Scatter", sendbuf, ALL_AT_ROOT, recvbuf, ONE, root):
            self._Scatter_(sendbuf, recvbuf, root)

    def Allgather(self, sendbuf, recvbuf):
        """Puts every rank's buffer into `recvbuf` on every rank, in the order of the ranks."""
        if not self.move_blocks("allgather", "Allgather", sendbuf, ONE, recvbuf, ALL, 0):
            self._Allgather_(sendbuf, recvbuf)

    def Alltoall(self, sendbuf, recvbuf):
        """Sends part `r` of `sendbuf` to rank `r`, and receives an equal part from each rank."""
        if not self.move_blocks("alltoall", "Alltoall", sendbuf, ALL, recvbuf, ALL, 0):
            self._Alltoall_(sendbuf, recvbuf)

    cdef bint move_blocks(self, str operation, str call, sendbuf, Holds sent, recvbuf, Holds received, root) except -1:
        """Does nothing, and returns False, unless the buffers are plain and all their blocks are of one size."""
        cdef Communicator core = self._channel_
        if not is_plain_send(core, root, 0):
            return False
        cdef bint is_root = root == core.rank
        cdef int sends = blocks_in(sent, core.size, is_root), receives = blocks_in(received, core.size, is_root)
        cdef Buffer send = plain_blocks(sendbuf, False, sends) if sends else None
        cdef Buffer recv = plain_blocks(recvbuf, True, receives) if receives else None
        if (sends and send is None) or (receives and recv is None):
            return False
        if sends and receives and send.nbytes // sends != recv.nbytes // receives:
            return False
        try:
            run_move(core, operation, send, recv, None if received == ALL else root, call)
        except Error as error:
            self._fail_(error)
        return True
