"""Buffer specifications, the kinds of object that can be a buffer, and MPI.buffer."""

import array
import ctypes
import gc

import numpy as np
from mpi4py import MPI
from recording import case, main, outcome

RANKS = (1,)

comm = MPI.COMM_SELF
data = np.arange(10, dtype="i")


def sent(spec):
    room, status = bytearray(200), MPI.Status()
    comm.Sendrecv(spec, 0, 0, room, 0, 0, status)
    return bytes(room[: status.count])


def received(spec):
    comm.Sendrecv(data[:2], 0, 0, spec)


class Tensor:
    """Has DLPack, and not the buffer protocol."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, **options):
        return self.source.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.source.__dlpack_device__()


class OldTensor(Tensor):
    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()


class PinnedArray:
    def __init__(self, source):
        self.source = source
        self.__cuda_array_interface__ = source.__array_interface__


@case
def specifications():
    forms = [(MPI.INT,), ("i",), ("f8",), (3,), (None,), ((3, 2),), (3, MPI.INT), (np.int64(3), "h"), (None, MPI.INT)]
    forms += [
        ((3, 2), MPI.INT),
        ((None, 2), MPI.INT),
        (3, 2, MPI.INT),
        (3, None, None),
        (0, 10, MPI.INT),
        ([2, 1], "i"),
    ]
    return [sent([data, *form]) for form in forms], sent((data, 2)), sent([None, 0, MPI.INT]), sent([MPI.BOTTOM, "i"])


@case
def bad_specifications():
    uncommitted, empty = MPI.INT.Create_vector(2, 1, 2), MPI.INT.Create_contiguous(0).Commit()
    forms = [(), (1, 1, 1, 1), (-1, MPI.INT), ((1, 11), MPI.INT), ((1, -1), MPI.INT), ("zz",), (1, 3.5), (1.5, "i")]
    forms += [(MPI.DATATYPE_NULL,), (1, MPI.DATATYPE_NULL), (1, uncommitted), (empty,), (MPI.LONG_DOUBLE,)]
    others = [3, "text", [1, 2, 3], [None, 1, MPI.INT], data[::2], memoryview(data)[::2], np.zeros(2, "O")]
    others += [[np.zeros(2, "i,d"), 1], [np.zeros(2, ">i4"), 1], None, [data, (2,), MPI.INT], [data, 2.0, MPI.INT]]
    others += [np.zeros(2, code) for code in ("i,d", ">i4", "S3", "V4")]
    return [outcome(sent, [data, *form]) for form in forms], [outcome(sent, spec) for spec in others]


@case
def kinds_of_buffer():
    kinds = [b"bytes", bytearray(b"array"), memoryview(b"view"), array.array("h", [1, 2]), np.float64(3), np.array(4)]
    kinds += [ctypes.c_int(5), (ctypes.c_double * 2)(1, 2), np.zeros((0, 3)), [np.array([7], "M8[s]"), MPI.BYTE]]
    kinds += [[np.ones(2, "i,h"), MPI.BYTE], MPI.buffer(b"ours")]
    return [sent(kind) for kind in kinds]


@case
def inferred_types():
    arrays = [np.ones(3, code) for code in "?bBhHiIlLqQefdFD"] + [array.array(code, [1, 2, 3]) for code in "bHilfd"]
    return [sent([each, 2]) for each in arrays]


@case
def fortran_arrays_go_in_memory_order():
    matrix = np.asfortranarray(np.arange(6, dtype="i").reshape(2, 3))
    flat, shaped, total = np.zeros(6, "i"), np.zeros((2, 3), "i", order="F"), np.zeros((2, 3), "i", order="F")
    request = comm.Irecv(flat, 0)
    comm.Send(matrix, 0)
    request.Wait()
    request = comm.Isend(data[:6], 0)
    comm.Recv(shaped, 0)
    comm.Allreduce(data[:6], np.zeros(6, "i"))
    comm.Allreduce(data[:6].reshape(2, 3), total)
    return flat, shaped, total, request.Wait()


@case
def tensors():
    results = []
    for kind in (Tensor, OldTensor, PinnedArray):
        into, total = np.zeros(3, "i"), np.zeros(10, "i")
        received(kind(into))
        comm.Allreduce(kind(data), kind(total))
        results.append((sent([kind(data), 2]), into, total, outcome(sent, kind(data[::2]))))
    frozen = np.zeros(3, "i")
    frozen.flags.writeable = False
    return results, sent(Tensor(frozen)), outcome(received, Tensor(frozen)), outcome(received, frozen)


@case
def a_slice_marks_where_a_column_starts():
    matrix, column = np.arange(12, dtype="b").reshape(3, 4), MPI.SIGNED_CHAR.Create_vector(3, 1, 4).Commit()
    comm.Sendrecv([matrix[0, 1:], 1, column], 0, 0, [matrix[0, 3:], 1, column])
    return matrix


@case
def a_count_may_overstate_the_room_for_a_short_message():
    into = np.zeros(3, "i")
    request = comm.Irecv([into, 100, MPI.INT], 0)
    comm.Send(data[:2], 0)
    return request.Wait(), into


@case
def absolute_addresses():
    first, second = np.array([1, 2], "i"), np.array([3.0])
    addresses = [MPI.Get_address(first), MPI.Get_address(second)]
    both = MPI.Datatype.Create_struct([2, 1], addresses, [MPI.INT, MPI.DOUBLE]).Commit()
    before = sent([MPI.BOTTOM, 1, both])
    comm.Sendrecv(bytes(range(16)), 0, 0, [MPI.BOTTOM, 1, both])
    arithmetic = MPI.Aint_diff(MPI.Aint_add(addresses[0], 4), MPI.Get_address(first[1:]))
    return before, first, second, addresses[0] == first.ctypes.data, MPI.Get_address(MPI.BOTTOM), arithmetic


@case
def buffer_objects():
    buffer = MPI.buffer.allocate(8, clear=True)
    buffer[0], buffer[-1], buffer[1:3], buffer[4:6] = 1, 2, b"ab", 7
    np.frombuffer(buffer, "B")[3] = 9
    facts = len(buffer), buffer.nbytes, buffer.format, buffer.itemsize, buffer.readonly, MPI.memory is MPI.buffer
    reads = buffer.tobytes(), bytes(buffer[2:5]), type(buffer[2:]), buffer[1], buffer.cast("i").tolist(), list(buffer)
    alias = MPI.buffer.fromaddress(buffer.address + 1, 2)
    alias[0] = 0
    frozen = buffer.toreadonly()
    errors = [outcome(frozen.__setitem__, 0, 1), outcome(buffer.__getitem__, 8), outcome(received, frozen)]
    errors += [outcome(buffer.__getitem__, slice(0, 8, 2)), outcome(buffer.__setitem__, slice(2), b"abc")]
    errors += [outcome(MPI.buffer.frombuffer, b"a"), outcome(MPI.buffer.fromaddress, 0, 1)]
    errors += [outcome(MPI.buffer.allocate, -1), outcome(buffer.__getitem__, "a"), outcome(MPI.buffer, 1)]
    over = MPI.buffer.frombuffer(data, readonly=True)
    errors += [outcome(buffer.__setitem__, 0, 256), outcome(buffer.__setitem__, slice(2), np.int64(3))]
    return facts, reads, bytes(frozen), errors, over.obj is data, memoryview(over).readonly, MPI.buffer().address


@case
def requests_in_garbage_cycles():
    for holder in (np.zeros(4), np.zeros((2, 2), order="F"), memoryview(bytearray(4)), MPI.buffer.allocate(4)):
        cycle = [comm.Send_init([holder, MPI.BYTE], 0), comm.Recv_init(holder)]
        cycle.append(cycle)
        del cycle, holder
        gc.collect()
    return sent(data)


@case
def allocated_memory():
    memory = MPI.Alloc_mem(16, MPI.INFO_NULL)
    np.frombuffer(memory, "i")[:] = 3
    before = type(memory), len(memory), memory.obj, sent([memory, MPI.INT])
    MPI.Free_mem(memory)
    MPI.Free_mem(MPI.Alloc_mem(0))
    return before, len(memory), memory.address


main()
