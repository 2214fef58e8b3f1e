"""Mistakes in real jobs, and correct programs that resemble them. `# !` marks each line that a report must cite."""

import re
import textwrap
from typing import NamedTuple

import pytest

from support.processes import wait_until

PRELUDE = """\
import asyncio, pickle, threading, time
import numpy as np
import tagwire
from mpi4py import MPI
comm, native = MPI.COMM_WORLD, tagwire.world()
rank, size = comm.rank, comm.size
other, after, before = rank ^ 1, (rank + 1) % size, (rank - 1) % size
Waitall = MPI.Request.Waitall
def struct(*members):
    offsets = [8 * index for index in range(len(members))]
    return MPI.Datatype.Create_struct([1] * len(members), offsets, members).Commit()
def column(grid, index):
    return [grid.reshape(-1)[index:], 1, MPI.DOUBLE.Create_vector(len(grid), 1, grid.shape[1]).Commit()]
"""


class Case(NamedTuple):
    says: str
    body: str
    ranks: int = 2
    count: int = 3


def program(body):
    return PRELUDE + textwrap.dedent(body)


def marked_lines(body):
    return {number for number, line in enumerate(program(body).splitlines(), 1) if line.endswith("# !")}


def cited_lines(text):
    return set(map(int, re.findall(r"program\.py:(\d+)", text)))


def exchange(send, receive):
    return f"for _ in range(3):\n    if rank: {send}  # !\n    else: {receive}  # !\n"


FORTRAN = "np.ones((2, 3), order='F')"
ALWAYS_FOUND = {
    "float32": ("float32", "float64", "comm.Send(np.ones(4, 'f4'), 0)", "comm.Recv(np.ones(4), 1)"),
    "same_size": ("int64", "float64", "comm.Send(np.arange(4), 0)", "comm.Recv(np.ones(4), 1)"),
    "long": ("int64", "float64", "comm.Send(np.arange(1 << 18), 0)", "comm.Recv(np.ones(1 << 18), 1)"),
    "irecv": ("int32", "uint32", "comm.Isend(np.ones(4, 'i4'), 0).Wait()", "comm.Irecv(np.ones(4, 'u4')).Wait()"),
    "buffered": ("int64", "float64", "comm.Bsend(np.arange(1 << 15), 0)", "comm.Mprobe().Recv(np.ones(1 << 15))"),
    "fortran": ("Fortran order", "C order", f"comm.Send({FORTRAN}, 0)", "comm.Recv(np.ones((2, 3)), 1)"),
    "into_fortran": ("C order", "Fortran order", "comm.Send(np.ones((2, 3)), 0)", f"comm.Recv({FORTRAN}, 1)"),
    "object": ("an object", "float64", "comm.send([1.0], 0)", "comm.Recv(np.ones(100), 1)"),
    "derived": ("float64", "int64", "comm.Send(column(np.ones((4, 4)), 1), 0)", "comm.Recv(np.arange(4), 1)"),
    "struct": (
        *("a mix of types", "another mix of types"),
        "comm.Send([bytes(16), struct(MPI.LONG, MPI.DOUBLE)], 0)",
        "comm.Recv([bytearray(16), struct(MPI.DOUBLE, MPI.LONG)], 1)",
    ),
    "native": ("float32", "float64", "native.send_buffer(np.ones(4, 'f4'), 0)", "native.recv_into(np.ones(4))"),
    "native_object": ("an object", "int64", "native.send(1, 0)", "native.irecv_into(np.arange(99)).wait()"),
    "bcast": ("int64", "float64", "comm.Bcast(np.arange(4), 1)", "comm.Bcast(np.ones(4), 1)"),
    "bcast_fortran": ("Fortran order", "C order", f"comm.Bcast({FORTRAN}, 1)", "comm.Bcast(np.ones((2, 3)), 1)"),
    "igatherv": (
        *("int64", "float64"),
        "comm.Igatherv(np.arange(2), None).Wait()",
        "comm.Igatherv(np.ones(1), [np.ones(3), [1, 2]]).Wait()",
    ),
}


@pytest.mark.parametrize("name", ALWAYS_FOUND)
def test_a_mismatch_gives_one_warning_for_the_receiving_line(run_job, name):
    sent, received, *calls = ALWAYS_FOUND[name]
    body = exchange(*calls)
    stderr = run_job(program(body), transport="mixed" if len(name) % 2 else "auto").stderr
    (warning,) = [line for line in stderr.splitlines() if "MismatchWarning" in line]
    assert cited_lines(stderr) == {max(marked_lines(body))}
    assert all(word in warning for word in (sent, received, "rank 0", "rank 1"))


def test_the_warning_names_the_line_of_the_receive_and_can_be_an_error(run_job):
    body = """
        import warnings
        warnings.simplefilter("error", tagwire.MismatchWarning)
        comm.Send(np.arange(2), 0)
        request = comm.Irecv(room := np.ones(2), 0)
        try:
            request.Wait()
        except tagwire.MismatchWarning:
            print(room.view("i8").tolist(), bool(request))
        warnings.resetwarnings()
        comm.Send(np.arange(2), 0)
        request = comm.Irecv(room, 0)  # !
        request.Wait()
    """
    result = run_job(program(body), 1)
    assert (result.lines, cited_lines(result.stderr)) == (["[0, 1] False"], marked_lines(body))


def test_a_buffer_that_is_no_pickle_is_called_so(run_job):
    body = """
        for receive in (comm.recv, lambda: comm.irecv().wait()):
            comm.Send(np.ones(3), 0)
            try:
                receive()
            except pickle.UnpicklingError as error:
                print("buffer of float64" in str(error), "Send goes with Recv" in str(error))
        comm.Send(pickle.dumps("as bytes"), 0)
        print(comm.recv())
        comm.Send(np.ones(1, "u2"), 0)
        print(native.recv().data)
    """
    assert run_job(program(body), 1).lines == ["True True", "True True", "as bytes", r"b'\x01\x00'"]


def test_a_truncation_names_the_types(run_job):
    result = run_job(program(exchange("comm.Send(np.ones(4), 0)", "comm.Recv(np.ones(4, 'f4'))")), check=False)
    assert "The message holds float64, and the buffer is for float32" in result.stderr


@pytest.mark.parametrize(
    "call", ["comm.Bcast(np.ones(1), rank)", "comm.reduce(1, root=other)", "native.gather(1, other)"]
)
def test_roots_that_disagree_are_reported_without_a_check(run_job, call):
    stderr = run_job(program(call), transport="mixed").stderr
    assert "the ranks disagree on the root of collective 1 on world" in stderr


MISTAKES = {
    **{
        name: Case(f"{sent}.*{received}|{received}.*{sent}", exchange(*calls))
        for name, (sent, received, *calls) in ALWAYS_FOUND.items()
    },
    "stated_type": Case(
        "Send is given an array of float32 with a datatype for float64",
        """
        for _ in range(3):
            if rank: comm.Send([np.ones(4, "f4"), MPI.DOUBLE], 0)  # !
            else: comm.Recv(np.ones(2), 1)
        """,
    ),
    "stated_type_of_blocks": Case(
        "array of int64 with a datatype for int32",
        "for _ in range(3): comm.Allgatherv(MPI.IN_PLACE, [np.arange(4), [4], [0], MPI.INT])  # !",
        1,
    ),
    "operation": Case(
        "disagree on the operation in allreduce",
        exchange("comm.Allreduce(np.ones(1), np.ones(1), MPI.MAX)", "comm.Allreduce(np.ones(1), np.ones(1))"),
        4,
    ),
    "native_operation": Case("gives MAX", exchange("native.allreduce(1, tagwire.MAX)", "native.allreduce(1)")),
    "type_in_allreduce": Case(
        "give float64 and int64",
        exchange("comm.Allreduce(MPI.IN_PLACE, np.arange(2))", "comm.Allreduce(MPI.IN_PLACE, np.ones(2))"),
    ),
    "root": Case("disagree on the root of bcast", exchange("comm.Bcast(np.ones(1), 1)", "comm.Bcast(np.ones(1), 0)")),
    "order": Case("which collective comes next", exchange("comm.gather(1, 0)", "comm.bcast(1, 0)")),
    "blocking": Case("whether barrier blocks", exchange("comm.Ibarrier().Wait()", "comm.Barrier()")),
    "skipped": Case("not every rank of world called bcast", "for _ in range(3): rank or comm.bcast(1)  # !"),
    "skipped_dup": Case(
        "not every rank of world called dup", "for _ in range(3): rank and tagwire.world().dup()  # !", 3
    ),
    "unwaited_collective": Case("request of Ibarrier was never", "for _ in range(3): comm.Ibarrier()  # !", 4, 12),
    "own_block": Case(
        "sends int64, and receives it as float64", "for _ in range(3): comm.Gather(np.arange(1), np.ones(1))  # !", 1
    ),
    "gathered_order": Case(
        "sends an array in Fortran order", f"for _ in range(3): comm.Allgather({FORTRAN}, np.ones((2, 2, 3)))  # !"
    ),
    "overlapping_blocks": Case(
        "the blocks of Gatherv overlap",
        "for _ in range(3): comm.Gatherv(np.ones(2), [np.ones(3), (2, 2), (0, 1), 'd'])  # !",
    ),
    "changed_without_wait": Case(
        "the buffer of isend_buffer was changed",
        """
        for _ in range(3):
            native.isend_buffer(data := np.ones(4), other)  # !
            data[0] = 2
            native.recv()  # !
        """,
        count=6,
    ),
    "changed_before_either_of_two_waits": Case(
        "the buffer of Isend was changed",
        """
        for turn in range(3):
            request = comm.Isend(data := np.ones(1), 0)  # !
            comm.Recv(np.ones(1)), data.fill(2)
            if turn: request.Wait()  # !
            else: Waitall([request])  # !
        """,
        1,
    ),
    "late_in_the_job": Case(
        "thanks to buffering",
        """
        comm.sendrecv(1, other)
        for _ in range(1100): comm.Barrier()
        for _ in range(3):
            comm.send(1, other)  # !
            comm.recv(source=other)
        """,
    ),
    "changed": Case(
        "the buffer of Isend was changed",
        """
        for _ in range(3):
            if rank:
                request = comm.Isend(data := np.ones(4), 0)  # !
                data[3] = 2
                request.Wait()  # !
            else: comm.Recv(np.ones(4), 1)
        """,
    ),
    "changed_long_with_gaps": Case(
        "the buffer of isend_buffer was changed",
        """
        for _ in range(3):
            if rank:
                request = native.isend_buffer((data := np.ones(1 << 20))[::2], 0)  # !
                data[777_778] = 2
                tagwire.wait_all([request])  # !
            else: native.recv_into(np.ones(1 << 19))
        """,
    ),
    "changed_persistent": Case(
        "the buffer of Start was changed",
        """
        request = comm.Send_init(data := np.ones(4), 0)
        for _ in range(3):
            receive = comm.Irecv(np.ones(4))
            request.Start()  # !
            data += 1
            request.Wait()  # !
            receive.Wait()
        """,
        1,
    ),
    "changed_in_collective": Case(
        "the buffer of Iallreduce was changed",
        """
        for _ in range(3):
            request = comm.Iallreduce(data := np.ones(4), np.ones(4))  # !
            data[0] += rank
            request.Wait()  # !
        """,
    ),
    "overlap": Case(
        "Irecv receives into memory that a pending Irecv",
        """
        for _ in range(3):
            if rank: comm.Send(np.ones(4), 0), comm.Send(np.ones(4), 0)
            else:
                first = comm.Irecv((room := np.ones(7))[:4], 1)  # !
                second = comm.Irecv(room[3:], 1)  # !
                Waitall([first, second])
        """,
    ),
    "overlap_with_gaps": Case(
        "irecv_into receives into memory",
        """
        for _ in range(3):
            if rank: native.send_buffer(np.ones(4), 0), native.send_buffer(np.ones(4), 0)
            else:
                first = native.irecv_into((grid := np.ones((4, 4)))[:, 1])  # !
                second = native.irecv_into(grid[2])  # !
                tagwire.wait_all([first, second])
        """,
    ),
    "send_from_pending": Case(
        "Send sends from memory",
        """
        for _ in range(3):
            request = comm.Irecv(room := np.ones(4), 0)  # !
            comm.Send(room, 0)  # !
            request.Wait()
        """,
        1,
    ),
    "alias": Case("buffers of Sendrecv overlap", "for _ in range(3): comm.Sendrecv(a := np.ones(2), 0, 0, a)  # !", 1),
    "never_completed": Case(
        "the request of Isend was never completed",
        """
        for _ in range(3):
            if rank: comm.Isend(np.ones(1), 0)  # !
            else: comm.Recv(np.ones(1))
        """,
    ),
    "native_never_completed": Case("request of irecv was never", "for _ in range(3): rank or native.irecv()  # !"),
    "never_received": Case("a message was never received", "for _ in range(3): rank and comm.send(1, 0)  # !"),
    "head_to_head": Case(
        "thanks to buffering",
        """
        for _ in range(3):
            comm.send(1, other)  # !
            comm.recv()
        """,
    ),
    "ring": Case(
        "thanks to buffering",
        """
        for _ in range(3):
            native.send(1, after)  # !
            native.recv(before)
        """,
        4,
    ),
    "wait_before_receive": Case(
        "thanks to buffering",
        """
        for _ in range(3):
            comm.Isend(np.ones(1), other).Wait()  # !
            comm.Recv(np.ones(1), other)
        """,
    ),
    "reversed_tags": Case(
        "thanks to buffering",
        """
        for _ in range(3):
            if rank:
                comm.send(1, 0, 1)  # !
                comm.send(2, 0, 2)
            else:
                comm.recv(None, 1, 2)  # !
                comm.recv(None, 1, 1)
        """,
    ),
    "send_across_barrier": Case(
        "thanks to buffering",
        """
        for _ in range(3):
            if rank: comm.send(1, 0)  # !
            comm.Barrier()  # !
            if not rank: comm.recv(source=1)
        """,
    ),
    "bcast_runs_ahead": Case(
        "thanks to buffering",
        """
        for _ in range(3):
            if rank: comm.recv(source=0)  # !
            comm.bcast(1)  # !
            if not rank: comm.send(1, 1)
        """,
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_check_gives_each_mistake_once_with_its_lines_and_count(run_job, name):
    says, body, ranks, count = MISTAKES[name]
    result = run_job(program(body), ranks, "--check", transport="auto" if len(name) % 2 else "mixed", check=False)
    assert result.status == 122, result
    assert re.findall(r"^Mistake \d+ of (\d+): .* \((\d+) times\)$", result.stderr, re.MULTILINE) == [
        ("1", str(count))
    ], result
    assert re.search(says, result.stderr, re.DOTALL)
    assert cited_lines(result.stderr) == marked_lines(body)
    assert "Warning" not in result.stderr


@pytest.mark.parametrize(
    ("says", "calls"),
    [
        ("gives 16 bytes of float32", ("comm.Bcast(np.ones(4, 'f4'), 1)", "comm.Bcast(np.ones(4), 1)")),
        ("a count in Gatherv", ("comm.Gatherv(np.ones(3), None)", "comm.Gatherv(np.ones(1), [np.ones(3), [1, 2]])")),
    ],
)
def test_a_job_that_fails_keeps_its_status_and_has_its_findings(run_job, says, calls):
    result = run_job(program(body := exchange(*calls)), 2, "--check", check=False)
    report = result.stderr.partition("tagwire: rank")[0]
    assert (result.status, cited_lines(report)) == (1, marked_lines(body))
    assert says in report


CORRECT = {
    "types": """
        def swap(data, room):
            comm.Sendrecv(data, after, 0, room, before)
        swap(np.ones(2), bytearray(16)), swap(bytes(16), np.ones(2)), swap(np.ones(2), np.ones(16, "b"))
        swap([np.ones(2), MPI.BYTE], np.arange(2)), swap([np.ones(2), MPI.PACKED], np.arange(2))
        swap([np.arange(2), MPI.LONG], [np.arange(2), MPI.INT64_T]), swap(np.ones(0), np.arange(2))
        swap([np.ones(2, complex), MPI.DOUBLE], np.ones(4)), swap([np.ones(2, "f2"), MPI.SHORT], np.ones(2, "h"))
        swap(column(np.ones((3, 3)), 1), np.ones((3, 1))), swap([np.ones(4, "i"), MPI.TWOINT], np.ones(4, "i"))
        pair, record = struct(MPI.LONG, MPI.DOUBLE), np.zeros(4, "i8,f8")
        swap([record, pair], [record.copy(), pair.Create_contiguous(2).Commit()])
        swap(np.arange(1), [record, pair])
        swap([record, 1, pair], [bytearray(24), struct(MPI.LONG, MPI.DOUBLE, MPI.INT64_T)])
        request = comm.isend("object", after)
        comm.Recv(bytearray(99), before), request.wait()
    """,
    "orders": f"""
        def swap(data, room):
            comm.Sendrecv(data, after, 0, room, before)
        swap({FORTRAN}, {FORTRAN}), swap({FORTRAN}, np.ones((3, 2))), swap({FORTRAN}, np.ones(6))
        swap([{FORTRAN}, MPI.BYTE], np.ones((2, 3))), swap([{FORTRAN}, 2], np.ones((2, 3)))
        swap(np.ones((1, 3), order="F"), np.ones((1, 3)))
        request = native.isend_buffer({FORTRAN}, after)
        native.recv_into(np.ones((2, 3))), request.wait()
    """,
    "collectives": """
        if rank: comm.Bcast([np.ones(2), MPI.BYTE])
        else: comm.Bcast(np.arange(2))
        comm.Gatherv(np.ones(1) if rank else np.ones(0, "i"), [np.ones(size), [0] + [1] * (size - 1)])
        comm.allreduce(1, max if rank else MPI.MAX), comm.Allreduce(MPI.IN_PLACE, np.ones(2))
        half = comm.Split(rank % 2)
        half.bcast(1) if rank % 2 else half.allreduce(1)
        first, second = (comm.Dup() for _ in range(2))
        Waitall([each.Ibarrier() for each in ([first, second] if rank else [second, first])])
        for root in range(size): comm.Bcast(np.ones(root + 1), root)
    """,
    "buffers": """
        grid = np.ones((6, 6))
        for _ in range(3):
            requests = [comm.Irecv(column(grid, 0), before, 0), comm.Irecv(column(grid, 5), after, 1)]
            requests += [comm.Isend(column(grid, 4), after, 0), comm.Isend(column(grid, 1), before, 1)]
            grid[:, 2:4] += 1
            Waitall(requests)
            grid += 1
        room = np.ones(8)
        requests = [comm.Irecv(room[:4], before), comm.Irecv(room[4:], before), comm.Irecv(room[2:2], before)]
        Waitall(requests + [comm.Isend(grid[0, :count], after) for count in (4, 4, 0)])
        request = comm.isend(room, after)
        room += 1
        comm.recv(), request.wait(), comm.Sendrecv_replace(room, after), comm.Isendrecv_replace(room, after).Wait()
        cancelled = comm.Irecv(room, tag=5)
        cancelled.Cancel()
        comm.Sendrecv(grid[0], after, 0, room)
    """,
    "requests": """
        comm.Isend(np.ones(1), after).Free(), comm.Recv(np.ones(1), before)
        comm.Isend(np.ones(1), MPI.PROC_NULL), comm.Irecv(np.ones(1), MPI.PROC_NULL)
        requests = [comm.irecv(), comm.isend(1, after)]
        while not MPI.Request.testall(requests)[0]: pass
        comm.Send_init(np.ones(1), after), comm.barrier()
        native.isend(1, after), native.isend_buffer(b"", after), native.recv(), native.irecv().wait()
        native.irecv(tag=9).cancel()
        async def main():
            await asyncio.gather(comm.irecv(), comm.isend(1, after))
        asyncio.run(main())
    """,
    "order": """
        for _ in range(1500):
            if rank % 2: comm.recv(source=before), comm.send(1, after)
            else: comm.send(1, after), comm.recv(source=before)
        comm.bsend(1, after), comm.recv(source=before)
        request = comm.irecv(source=before)
        comm.send(1, after), request.wait(), comm.sendrecv(1, after)
        if rank: comm.recv(source=rank - 1)
        if after: comm.send(1, after)
    """,
    # Rank 1's first message is late, so rank 0 takes another first. Unbuffered, it would have taken that one.
    "choices": """
        for wildcard in (lambda: comm.recv(), lambda: comm.recv(source=native.probe().source)):
            if rank == 0: time.sleep(0.1), comm.recv(tag=2), wildcard()
            if rank == 1: comm.isend(1, 0, 1).Free(), comm.send(1, 2)
            if rank == 2: comm.recv(source=1), comm.send(1, 0, 2)
            comm.barrier()
        if rank:
            for _ in range(50): comm.send(1, 0), comm.recv(source=0)
        else:
            for _ in range(50 * (size - 1)): comm.send(1, native.recv().source)
    """,
    "native_promises": """
        native.send(bytes(1 << 20), rank), native.recv(rank)
        data = np.ones(4)
        requests = [native.isend_buffer(data, after), native.isend(1, before, tag=1)]
        native.recv(before, 0), native.barrier()
        data[0] = 2
        native.recv(after, 1), tagwire.wait_all(requests)
        requests = [native.irecv_into(bytearray(1), before), native.irecv_into(data, before)]
        native.send_buffer(b"xx", after), native.send_buffer(bytes(32), after)
        try: tagwire.wait_all(requests)
        except tagwire.Truncated: comm.Allreduce(MPI.IN_PLACE, [np.ones(1, "i"), MPI.LOGICAL], MPI.LAND)
    """,
    "threads": """
        listener = threading.Thread(target=lambda: [comm.recv(source=before) for _ in range(20)])
        listener.start()
        for _ in range(20): comm.send(1, after)
        listener.join()
    """,
}


@pytest.mark.parametrize("name", CORRECT)
@pytest.mark.parametrize("route", ["auto", "mixed"])
def test_a_correct_program_has_no_finding(run_job, name, route):
    assert run_job(program(CORRECT[name]), 4, "--check", transport=route).stderr == ""


def test_a_submitted_job_shows_its_findings_while_it_runs_and_keeps_them(cluster, tmp_path):
    body = exchange("comm.Send(np.arange(4), 0)", "comm.Recv(np.ones(4 * size), 1)")
    body = (
        "if rank < 2:\n"
        + textwrap.indent(body, "    ")
        + "comm.Allreduce(np.ones(1), np.ones(1), [MPI.SUM, MPI.MAX][rank // 3])\n"
    )
    body += f"import os\nwhile not os.path.exists({str(tmp_path / 'gate')!r}): time.sleep(0.01)\n"
    job = cluster.submit(program(body), 4, "--check")

    def found():
        return {each["cause"]: each for each in cluster.json("why", job)["findings"] if each["is_mistake"]}

    wait_until(lambda: len(found()) == 2, "both findings")
    (tmp_path / "gate").touch()
    ended = cluster.cli("wait", job, check=False)
    assert (ended.status, cluster.json("status", job)["cause"]) == (122, "check")
    assert "--check found 2 mistakes" in ended.stderr
    types, operations = found()["type_mismatch"], found()["collective_mismatch"]
    assert (types["count"], {place["where"]["line"] for place in types["places"]}) == (3, marked_lines(body))
    assert [(place["ranks"], place["role"]) for place in operations["places"]] == [
        ([0, 1, 2], "gives SUM"),
        ([3], "gives MAX"),
    ]


def test_an_exchange_from_any_source_can_be_waited_for_before_its_sender_is_known(run_job):
    body = "time.sleep(0.1 * rank)\ncomm.Isendrecv_replace(data := np.full(1 << 15, rank), after).Wait()\n"
    run_job(program(body + "assert (data == before).all()"), 4)


def test_the_calls_that_a_revoke_refuses_are_not_compared(run_job):
    body = """
        try:
            native.revoke() or native.barrier() if rank else native.allreduce(1)
        except tagwire.Revoked:
            native.shrink().barrier()
    """
    assert "Mistake" not in run_job(program(body), 2, "--check").stderr


def test_each_line_whose_messages_are_left_is_named(run_job):
    body = "for _ in range(300 * rank): comm.send(1, 0)  # !\nrank and comm.send(1, 0)  # !\ncomm.barrier()"
    assert cited_lines(run_job(program(body), 2, "--check", check=False).stderr) == marked_lines(body)
