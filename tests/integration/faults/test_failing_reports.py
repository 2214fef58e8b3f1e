"""A report that fails, is slow or is interrupted costs that report, and never the job."""

import json
import signal
import socket
import threading
from textwrap import dedent

import msgspec
import pytest

from tagwire._native.stream import FrameWriter
from tagwire_common.protocol import control

PRELUDE = """
import functools, os, signal, sys, threading, time
import msgspec
import tagwire
from tagwire_common.protocol import control
from tagwire._rank import inspection, process
comm = tagwire.world()
rank = comm.rank

def fail(*_):
    raise ValueError("planted")
"""


@pytest.fixture
def run(run_job):
    return lambda body, *flags, **options: run_job(PRELUDE + dedent(body), 2, *flags, **options)


def calls_in(path):
    return [event["name"] for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == "X"]


def test_a_wait_that_cannot_be_described_still_waits(run):
    result = run("""
        tried = threading.Event()
        inspection.own_wait = lambda waiter: (tried.set(), fail())
        if rank:
            threading.Thread(target=lambda: (tried.wait(), comm.send(0, 0))).start()
            print(comm.recv(0).data)
        else:
            comm.recv(1)
            comm.send("arrived", 1)
    """)
    assert (result.lines, result.stderr) == (["arrived"], "")


HANDLERS = {
    "function": "def handler(number, frame):\n    del number, frame\n    raise TimeoutError",
    "one-shot": "def handler(*_):\n    signal.signal(signal.SIGUSR1, signal.SIG_IGN)\n    raise TimeoutError",
    "partial": "def throw(kind, number, frame):\n    raise kind\nhandler = functools.partial(throw, TimeoutError)",
    "Ctrl-C": "handler = signal.default_int_handler",
}


@pytest.mark.parametrize("handler", HANDLERS)
def test_what_a_signal_handler_raises_during_a_report_reaches_the_program(run, handler):
    body = """
        signal.signal(signal.SIGUSR1, handler)
        inspection.own_wait = lambda waiter: signal.raise_signal(signal.SIGUSR1)
        try:
            comm.recv(timeout=30)
        except (TimeoutError, KeyboardInterrupt) as error:
            print(isinstance(error, tagwire.Timeout))
    """
    assert run(HANDLERS[handler] + dedent(body)).lines == ["False", "False"]


def test_a_farewell_that_cannot_be_built_is_sent_empty(run):
    result = run("""
        inspection.unreceived = fail
        comm.send(None, 1 - rank)
        comm.barrier()
    """)
    assert "2 messages were never received" in result.stderr and "planted" not in result.stderr


@pytest.mark.parametrize(
    "record", ["('call',)", "('call', 0, 0, None, 0, 0)", "('call', 0, 0, 'x' * (65 << 20), 0, 0)"]
)
def test_a_bad_trace_batch_is_the_only_one_lost(run, tmp_path, record):
    body = f"""
        running = process._process.session
        running._tracer.records.append({record})
        running.send_trace()
        comm.barrier()
    """
    assert run(body, "--trace", tmp_path / "trace.json").stderr.count("Error") == 0
    assert calls_in(tmp_path / "trace.json").count("barrier") == 2


def test_a_long_trace_is_sent_in_batches_that_the_worker_takes(run, tmp_path):
    body = """
        control.MAX_MESSAGE_BYTES = 1 << 20
        now = time.monotonic_ns()
        process._process.session._tracer.records.extend([("call", now, now, "long " * 10, 1, 0)] * 30_000 * rank)
    """
    run(body, "--trace", tmp_path / "trace.json")
    assert calls_in(tmp_path / "trace.json").count("long " * 10) == 30_000


def test_a_stuck_inspection_holds_up_neither_news_nor_the_exit(run):
    body = """
        stuck = threading.Event()
        if rank:
            inspection.view = lambda _: (stuck.set(), time.sleep(600))
            threading.Thread(target=lambda: (stuck.wait(), comm.send(None, 0))).start()
            try:
                comm.recv(0)
            except tagwire.PeerFailed:
                print("told")
        else:
            comm.recv(1)
            os._exit(3)
    """
    assert run(body, "--on-failure", "continue", check=False).lines == ["told"]


def test_a_stopped_worker_and_handlers_that_raise_or_revoke_tear_nothing(run, tmp_path):
    body = """
        running = process._process.session
        spare, raised = comm.dup(), []

        def handler(*_):
            raised.append(1)
            if len(raised) == 10:
                os.kill(running.config.worker_pid, signal.SIGCONT)
                spare.revoke()
            raise TimeoutError

        if rank:
            signal.signal(signal.SIGALRM, handler)
            os.kill(running.config.worker_pid, signal.SIGSTOP)
            now = time.monotonic_ns()
            while len(raised) < 10:
                running._tracer.records.extend([("call", now, now, "filler" * 100, 1, 0)] * 1000)
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.1)
                    running.send_trace()
                    time.sleep(600)
                except TimeoutError:
                    pass
        else:
            try:
                spare.recv(1)
            except tagwire.Revoked:
                print("revoked")
        comm.barrier()
    """
    assert run(body, "--trace", tmp_path / "trace.json").lines == ["revoked"]
    assert calls_in(tmp_path / "trace.json").count("barrier") == 2


def test_a_finalizer_can_revoke_in_the_middle_of_a_report(run, tmp_path):
    body = """
        spare = comm.dup()

        class Instant(int):
            def __radd__(self, epoch):
                Trigger()
                return epoch + int(self)

        class Trigger:
            def __del__(self):
                running.send_trace()
                spare.revoke()

        running = process._process.session
        if rank:
            now = time.monotonic_ns()
            running._tracer.records.append(("call", Instant(now), now, "marked", 1, 0))
            running.send_trace()
        else:
            try:
                spare.recv(1)
            except tagwire.Revoked:
                print("revoked")
        comm.barrier()
    """
    assert run(body, "--trace", tmp_path / "trace.json").lines == ["revoked"]
    assert calls_in(tmp_path / "trace.json").count("marked") == 1


def test_an_interrupted_frame_is_finished_before_the_next():
    ours, theirs = socket.socketpair()
    deferred, received = [], bytearray()
    writer = FrameWriter(ours.fileno(), deferred.append)
    large = control.frame(control.Failing(1, "x" * (4 << 20)))

    def interrupt(*_):
        raise TimeoutError

    def read():
        while data := theirs.recv(1 << 16):
            received.extend(data)

    def signal_once_begun():
        theirs.recv(1, socket.MSG_PEEK)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, interrupt)
    with ours, theirs:
        try:
            with pytest.raises(TimeoutError):
                threading.Thread(target=signal_once_begun).start()
                writer.write(large)
        finally:
            signal.signal(signal.SIGUSR1, previous)
        assert len(deferred) == 1
        reader = threading.Thread(target=read)
        reader.start()
        deferred[0]()
        writer.write(control.frame(control.Revoke(5)))
        ours.shutdown(socket.SHUT_WR)
        reader.join(60)
    assert received[: len(large)] == large
    assert msgspec.msgpack.decode(received[len(large) + control.LENGTH.size :], type=control.FromRank).context == 5


@pytest.mark.parametrize(
    "fault",
    [
        "fail()",
        "msgspec.structs.replace(view(running), schedules='many')",
        'msgspec.structs.replace(view(running), handled_signals=[8 * "x"] * (8 << 20))',
    ],
    ids=["raises", "malformed", "too large"],
)
def test_a_rank_is_asked_again_after_an_inspection_fails(run, fault):
    body = f"""
        view = inspection.view

        def once(running):
            inspection.view = view
            print("failing", flush=True)
            return {fault}

        inspection.view = once
        comm.recv(1 - rank)
    """
    result = run(body, check=False).check(123)
    assert result.lines == ["failing"] * 2 and "receive cycle" in result.stderr and "planted" not in result.stderr
