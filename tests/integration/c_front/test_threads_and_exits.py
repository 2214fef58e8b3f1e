"""Calls from C on any thread, under signals, and as the rank ends."""

import os
import signal

import pytest

pytestmark = pytest.mark.timeout(600)  # They may have to install MPICH.

LOAD = """
    import ctypes, sys
    from mpi4py import MPI
    library = ctypes.{}(sys.argv[1])
"""
THREADS = """
    #include <mpi.h>
    #include <poll.h>
    #include <pthread.h>
    #include <unistd.h>
    static int rank;
    static void *exchange(void *tag) {
        long total = 0;
        for (int sent = 0, got; sent < 500; sent++, total += got)
            MPI_Sendrecv(&sent, 1, MPI_INT, !rank, (long)tag, &got, 1, MPI_INT, !rank, (long)tag,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return (void *)total;
    }
    int exchange_in_threads(void) {
        pthread_t threads[4];
        long total = 0, part;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        for (long tag = 0; tag < 4; tag++) pthread_create(&threads[tag], NULL, exchange, (void *)tag);
        for (int tag = 0; tag < 4; tag++) pthread_join(threads[tag], (void **)&part), total += part;
        return total;
    }
    static void *send_late(void *unused) { PAUSE, MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD); }
    void start_sleeper(void) { pthread_create(&(pthread_t){0}, NULL, send_late, NULL); }
"""
WAITS = """
    #include <mpi.h>
    #include <stdio.h>
    void wait(void) {
        puts("waiting");
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    void poll_for_ever(void) {
        puts("waiting");
        for (int flag = 0; !flag;) MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    }
"""


def test_threads_of_a_library_call_without_the_gil(run_job, compile_c, transport):
    program = LOAD.format("CDLL") + "    print(library.exchange_in_threads())"
    assert (
        run_job(program, args=[compile_c(THREADS, "-DPAUSE=0")], transport=transport).lines
        == [str(4 * sum(range(500)))] * 2
    )


@pytest.mark.parametrize("pause", ["sleep(6)", "poll(0, 0, 6000)"])
def test_a_thread_that_has_yet_to_call_prevents_a_proof(run_job, compile_c, pause):
    program = LOAD.format("CDLL") + "    library.start_sleeper()\n    MPI.COMM_WORLD.Recv(bytearray())"
    assert "eadlock:" not in run_job(program, 1, args=[compile_c(THREADS, f"-DPAUSE={pause}")]).stderr


@pytest.mark.parametrize(("kind", "function"), [("CDLL", "wait"), ("PyDLL", "wait"), ("PyDLL", "poll_for_ever")])
def test_ctrl_c_ends_a_rank_that_waits_in_c(start_job, compile_c, kind, function):
    program = LOAD.format(kind) + "    import os, signal; signal.alarm(500); print(os.getpid())\n"
    job = start_job(f"{program}    library.{function}()", 1, args=[compile_c(WAITS)])
    job.wait_for("waiting")
    os.kill(int(job.stdout.split()[0]), signal.SIGINT)
    stderr = job.wait().check(130).stderr
    assert all(text in stderr for text in (f"library.{function}()", "called from C", "KeyboardInterrupt"))


def test_another_handlers_exception_waits_until_c_has_returned(run_job, compile_c):
    program = """
    import signal, threading
    signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
    (sender := threading.Timer(1.5, MPI.COMM_WORLD.Send, [b"", 0])).start()
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        library.wait()
        sender.join()
    except ZeroDivisionError:
        print("raised", MPI.COMM_WORLD.Iprobe())
    """
    assert run_job(LOAD.format("CDLL") + program, 1, args=[compile_c(WAITS)]).lines == ["waiting", "raised False"]


def test_no_finalizer_runs_inside_a_call_from_c(run_job):
    program = """
        import ctypes, gc
        from mpi4py import MPI
        c, seen = ctypes.CDLL("libmpi.so.12"), []
        op = MPI.Op.Create(lambda *_: seen.append(gc.isenabled()))
        c.MPI_Reduce_local(b"a", ctypes.create_string_buffer(1), 1, MPI.BYTE.py2f(), op.py2f())
        print(seen, gc.isenabled())
    """
    assert run_job(program, 1).lines == ["[False] True"]


def test_other_threads_collect_garbage_while_one_waits_in_c(run_job, compile_c):
    program = """
    import gc, threading, time
    threading.Thread(target=library.wait).start()
    time.sleep(0.2)
    while not gc.isenabled():
        time.sleep(0.01)
    gc.disable()
    MPI.COMM_WORLD.Send(b"", 0)
    while threading.active_count() > 1:
        time.sleep(0.01)
    print(gc.isenabled())
    """
    assert run_job(LOAD.format("CDLL") + program, 1, args=[compile_c(WAITS)]).lines == ["waiting", "False"]


def test_a_library_that_has_started_mpi_finds_it_running_in_its_exit_handler(run_job, compile_c):
    source = """
        #include <mpi.h>
        #include <stdio.h>
        #include <stdlib.h>
        static void finish(void) {
            int before, after;
            MPI_Finalized(&before), MPI_Finalize(), MPI_Finalized(&after), printf("%d %d\\n", before, after);
        }
        void start(void) { MPI_Init(NULL, NULL), atexit(finish); }
    """
    assert (
        run_job("import ctypes, sys; ctypes.CDLL(sys.argv[1]).start()", args=[compile_c(source)]).lines == ["0 1"] * 2
    )


def test_a_call_after_finalize_ends_the_rank_by_name(run_job, compile_c):
    program = LOAD.format("CDLL") + "    MPI.Finalize(); library.wait()"
    stderr = run_job(program, 1, args=[compile_c(WAITS)], check=False).check(1).stderr
    assert "MPI_Recv was called from C before MPI_Init or after MPI_Finalize" in stderr


EXITS = """
    #include <mpi.h>
    #include <stdio.h>
    #include <stdlib.h>
    int Py_AtExit(void (*function)(void));
    static MPI_Comm kept;
    static void count(const char *step) {
        int ranks = 1;
        MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, kept);
        printf("%s %d\\n", step, ranks);
    }
    void destroy(void) { count("object"); }
    static void handler(void) { count("handler"); }
    static int discard(MPI_Comm comm, int keyval, void *value, void *state) { return count("attribute"), MPI_SUCCESS; }
    static void last(void) {
        int is_finalized, size;
        MPI_Finalized(&is_finalized), MPI_Comm_size(MPI_COMM_WORLD, &size);
        printf("last %d %d %d\\n", is_finalized, size, MPI_Comm_free(&kept));
        if (getenv("TOO_LATE")) MPI_Barrier(MPI_COMM_WORLD);
    }
    void prepare(void) {
        int keyval;
        MPI_Comm_dup(MPI_COMM_WORLD, &kept);
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, discard, &keyval, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
        Py_AtExit(handler), atexit(last);
    }
"""
PREPARES = """
    library.prepare()
    name = ctypes.pythonapi.PyCapsule_New
    name.restype, name.argtypes = ctypes.py_object, [ctypes.c_void_p] * 3
    kept = name(1, None, library.destroy)
"""


def test_a_library_communicates_as_its_rank_exits(run_job, compile_c, transport):
    lines = run_job(
        LOAD.format("CDLL") + PREPARES, 3, "--tag-output", args=[compile_c(EXITS)], transport=transport
    ).lines
    for rank in "012":
        own = [line.split(None, 1)[1] for line in lines if rank in line.split()[0]]
        assert own == ["object 3", "handler 3", "attribute 3", "last 1 3 0"]


def test_a_call_after_the_rank_has_left_is_named(run_job, compile_c):
    result = run_job(LOAD.format("CDLL") + PREPARES, 1, args=[compile_c(EXITS)], env={"TOO_LATE": 1}, check=False)
    assert "MPI_Barrier was called after the rank had left" in result.check(1).stderr


def test_a_rank_that_has_failed_waits_for_nobody_and_keeps_its_status(run_job, compile_c):
    program = LOAD.format("CDLL") + PREPARES + "    MPI.COMM_WORLD.recv() if MPI.COMM_WORLD.rank else sys.exit(7)"
    result = run_job(program, args=[compile_c(EXITS)], check=False).check(7)
    assert "was called after" not in result.stderr
