"""Buffers, addresses and datatypes that would crash a C library: each raises, and its harmless relatives work."""

from textwrap import dedent

import pytest

from support.paths import TESTS

PRELUDE = f"""
import sys
sys.path.insert(0, {str(TESTS)!r})
from integration.arguments.values import *
from pytest import raises

def error_class(call, *args):
    with raises(MPI.Exception) as raised:
        call(*args)
    return raised.value.Get_error_class()

def sent(spec):
    room, status = bytearray(1 << 16), MPI.Status()
    W.Sendrecv(spec, 0, 0, room, 0, 0, status)
    return bytes(room[: status.count])

def receive(spec, data=b"A" * 8):
    W.Sendrecv(data, 0, 0, spec)
"""


@pytest.fixture
def run(run_job):
    def run(body):
        assert run_job(f"{PRELUDE}{dedent(body)}\nprint('done')", 1).lines == ["done"]

    return run


def test_memory_that_holds_objects_is_refused(run):
    run("""
    holders = [objects(), objects().reshape(2, 4).T, memoryview(objects()), objects("d,O"), objects("d,O")[["f0"]]]
    holders += [objects("M8[s],O"), objects([("inner", "(2,)O,d")]), objects("d,O")[0], strings(), c_objects()]
    holders += [c_objects(ctypes.Union), c_objects(_pack_=1), (ctypes.py_object * 2)(), DeviceArray(WRITABLE, 2, "|O")]
    uses = [
        lambda holder: W.Sendrecv_replace([holder, MPI.BYTE], 0),
        lambda holder: W.Send_init([holder, 1, MPI.DOUBLE], 0),
        lambda holder: W.Gatherv(np.ones(1), [holder, [1], MPI.DOUBLE]),
        lambda holder: W.Alltoallw([np.ones(1), [MPI.DOUBLE]], [holder, [MPI.DOUBLE]]),
        lambda holder: MPI.SUM.Reduce_local(np.ones(1), [holder, 1, MPI.DOUBLE]),
        lambda holder: MPI.DOUBLE.Pack(np.ones(1), holder, 0, W),
        lambda holder: MPI.BYTE.Unpack(b"A" * 200, 0, holder, W),
        lambda holder: MPI.BYTE.Unpack_external("external32", b"A" * 200, 0, holder),
        MPI.buffer,
        MPI.buffer.frombuffer,
        MPI.Get_address,
        MPI.Attach_buffer,
    ]
    for holder in holders:
        for use in uses:
            with raises(TypeError, match="pointers to Python objects"):
                use(holder)
    with raises(TypeError, match="lower-case methods"):
        receive([objects(), MPI.DOUBLE])
    with raises(KeyError, match="lower-case methods"):
        receive(objects())
    assert all(follow() for follow in watched)
    assert sent([np.ones(1, [("O", "B"), ("One", "B")]), MPI.BYTE]) == bytes([1, 1])
    """)


def test_a_count_does_not_reach_from_a_slice_to_the_objects_around_it(run):
    run("""
    records = objects("d,O")
    first = records["f0"][:1]
    receive([first, 2, MPI.DOUBLE], np.array([2.5]))
    assert error_class(sent, [first, 2, MPI.DOUBLE]) == MPI.ERR_BUFFER
    assert error_class(receive, [first, 2, MPI.DOUBLE], np.ones(2)) == MPI.ERR_TRUNCATE
    assert records.tolist() == [(1.0, 0)] + [(0.0, 0)] * 7
    assert error_class(sent, [OwnBase(8), 9, MPI.BYTE]) == MPI.ERR_BUFFER
    """)


def test_a_null_buffer_with_a_displacement_raises(run):
    run("""
    with raises(ValueError, match="buffer is None"):
        W.Alltoallv([None, ([1], [1000]), MPI.DOUBLE], np.zeros(1))
    W.Alltoallv([None, ([0], [1000]), MPI.DOUBLE], [None, [0], MPI.DOUBLE])
    for start in (0, 8000, -8, FORBIDDEN, FORBIDDEN - 4, 2**62, 2**70):
        for nothing in (None, MPI.BOTTOM):
            spec = [nothing, [1], [start], [MPI.DOUBLE]]
            assert error_class(W.Alltoallw, spec, [np.zeros(1), [MPI.DOUBLE]]) == MPI.ERR_BUFFER
            assert error_class(W.Alltoallw, [np.zeros(1), [MPI.DOUBLE]], spec) == MPI.ERR_BUFFER
    assert error_class(W.Gatherv, np.zeros(1), [MPI.IN_PLACE, [1], [1000], MPI.DOUBLE]) == MPI.ERR_BUFFER
    """)


@pytest.mark.parametrize("repeats", [1, 1000], ids=["probed", "listed"])
def test_bottom_needs_access_to_the_items_but_not_to_the_gaps(run, repeats):
    run(f"""
    def spec(*addresses):
        return [MPI.BOTTOM, 1, at(*[WRITABLE] * ({repeats} - 1), *addresses)]

    small, large = np.zeros(1), np.zeros(1 << 22)
    far_apart = spec(MPI.Get_address(small), FORBIDDEN - 8, MPI.Get_address(large[-1:]))
    values = np.arange({repeats} + 2.0) + 1
    receive(far_apart, values)
    assert (small[0], large[-1]) == (values[-3], values[-1])
    assert sent(far_apart)[-24:] == values[-3:].tobytes()

    assert sent(spec(WRITABLE, READ_ONLY))[-8:] == bytes(8)
    for wrong in (FORBIDDEN, FORBIDDEN - 7, READ_ONLY - 1):
        assert error_class(sent, spec(WRITABLE, wrong, READ_ONLY)) == MPI.ERR_BUFFER
    assert error_class(receive, spec(MPI.Get_address(small), READ_ONLY, MPI.Get_address(large))) == MPI.ERR_BUFFER

    def strided(stride, count):
        line = at(WRITABLE).Create_hvector({repeats}, 1, 0)
        return [MPI.BOTTOM, count, line.Create_resized(0, stride).Commit()]

    assert len(sent(strided(2 * PAGE, 2))) == 16 * {repeats}
    assert error_class(sent, strided(PAGE, 3)) == MPI.ERR_BUFFER
    """)


def test_fromaddress_checks_the_memory(run):
    run("""
    large = np.zeros(1 << 24, "B")
    for address, nbytes in (FORBIDDEN - 8, 9), (WRITABLE, 3 * PAGE), (8, 1), (-8, 1), (2**64, 1), (WRITABLE, 2**46):
        with raises(ValueError, match="not all in this process's memory"):
            MPI.buffer.fromaddress(address, nbytes)
    for array in fenced(3, "B"), large:
        before = array.tobytes()
        alias = MPI.buffer.fromaddress(MPI.Get_address(array), len(array))
        assert alias.tobytes() == before
        alias[-1] = 7
        assert array[-1] == 7
    constant = MPI.buffer.fromaddress(READ_ONLY, 8)
    assert constant.readonly and sent(constant) == bytes(8)
    for holder in constant, DeviceArray(READ_ONLY):
        with raises(BufferError, match="not writable"):
            receive(holder)
    with raises(BufferError, match="GPU memory"):
        sent(DeviceArray(FORBIDDEN - 8))
    """)


def test_memory_in_use_outlives_free_mem_and_release(run):
    run("""
    memory = MPI.Alloc_mem(1 << 26)
    address = memory.address
    alias = MPI.buffer.fromaddress(address + 8, 8)
    requests = [W.Irecv([MPI.BOTTOM, 1, at(address + 8)]), W.Irecv(memory)]
    MPI.Free_mem(memory)
    W.Send(b"12345678", 0)
    W.Send(b"abcdefgh", 0)
    MPI.Request.Waitall(requests)
    assert alias.tobytes() == b"12345678"
    assert error_class(MPI.Free_mem, MPI.buffer.fromaddress(address, 8)) == MPI.ERR_BASE

    growing = bytearray(8)
    request = W.Irecv([growing, 1, MPI.INT.Create_vector(2, 1, -1).Create_hindexed([1], [4]).Commit()])
    with raises(BufferError):
        growing.clear()
    W.Send(b"12345678", 0)
    request.Wait()
    assert growing == b"56781234"
    with raises(ValueError, match="released"):
        sent(after(memoryview(growing), "release"))
    """)


def test_numbers_that_overflow_raise(run):
    run("""
    for make in (
        lambda: MPI.INT.Create_contiguous(2**61),
        lambda: MPI.INT.Create_vector(2**62, 1, 0),
        lambda: MPI.INT.Create_hvector(3, 1, 2**62),
        lambda: MPI.INT.Create_hindexed([1, 1], [-(2**62), 2**62]),
        lambda: MPI.INT.Create_resized(0, 2**63),
        lambda: MPI.INT.Create_subarray([2**40] * 2, [1, 1], [0, 0]),
    ):
        assert error_class(make) == MPI.ERR_ARG
    assert error_class(sent, [fenced(), 2**62, MPI.INT.Create_resized(0, 0).Commit()]) == MPI.ERR_COUNT
    assert error_class(sent, [fenced(), 2**40, MPI.INT]) == MPI.ERR_BUFFER
    assert error_class(MPI.INT.Pack, fenced(), bytearray(64), np.int64(2**63 - 1), W) == MPI.ERR_TRUNCATE
    assert error_class(MPI.Alloc_mem, 2**64) == MPI.ERR_NO_MEM
    with raises(ValueError, match="expecting 1 items, got more"):
        W.Gatherv(fenced(), [fenced(), itertools.count(), MPI.DOUBLE])
    with raises(ValueError, match="fields"):
        dtlib.to_numpy_dtype(MPI.INT.Create_vector(2**50, 1, 2))
    """)


def test_a_datatype_may_be_of_any_depth_and_length(run):
    run("""
    deep, status = nested(50_000), MPI.Status()
    values, total = np.arange(3, dtype="i"), np.ones(3, "i")
    assert sent([values, 1, deep]) == values[::2].tobytes()
    MPI.SUM.Reduce_local([values, deep], [total, deep])
    assert total.tolist() == [1, 1, 3]
    room = bytearray(8)
    deep.Pack_external("external32", values, room, 0)
    assert room == values[::2].astype(">i4").tobytes()
    deep.Free()

    for vast in VAST, MPI.SHORT_INT.Create_contiguous(2**55).Commit():
        status.Set_elements(vast, 2**55 + 1)
        assert (status.count, status.Get_elements(vast)) == (6 * 2**54 + 2, 2**55 + 1)
        status.count += 1
        assert status.Get_elements(vast) == MPI.UNDEFINED
        assert vast.Pack_external_size("external32", 1) == 6 * 2**55
        MPI.MAXLOC.Reduce_local([values, 0, vast], [total, 0, vast])
    unpaired = MPI.Datatype.Create_struct([2, 2], [0, 16], [MPI.DOUBLE, MPI.INT]).Commit()
    assert error_class(MPI.MAXLOC.Reduce_local, [fenced(3), unpaired], [fenced(3), unpaired]) == MPI.ERR_OP
    """)
