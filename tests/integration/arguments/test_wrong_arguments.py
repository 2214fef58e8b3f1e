"""No argument to a public call crashes the process. For more seeds, see fuzzer.py."""

import json
import sys

from support.paths import TESTS
from support.processes import Process

# The fuzzer forks, so it must have no threads.
OPTIONS = {"cwd": TESTS, "env": {"OPENBLAS_NUM_THREADS": 1}}


def python(*args):
    with Process([sys.executable, *args], **OPTIONS) as process:
        return process.wait(110)


def test_no_public_call_crashes_on_wrong_arguments():
    result = python("-m", "integration.arguments.fuzzer")
    reports = [json.loads(line) for line in result.lines]
    findings = [finding for report in reports for finding in report["findings"]]
    assert not findings, "\n".join(findings)
    result.check()
    # It would also pass if it found no calls, or if all failed at their first check.
    returned = {report["target"] for report in reports if report["returned"]}
    assert returned >= {"tagwire.Comm.recv_into", "MPI.Comm.Alltoallw", "MPI.Datatype.Unpack", "MPI.Datatype.name"}
    assert len(returned) > 400


def try_out(statements, deadline=60):
    program = f"""if True:
        import json
        from integration.arguments import fuzzer
        fuzzer.PATIENCE, fuzzer.DEADLINE = 1, {deadline}
        returned, findings = fuzzer.try_out({statements!r})
        print(json.dumps([returned, list(findings.values())]))
    """
    return python("-c", program).check().json()


def test_a_crash_is_named_and_calls_that_block_or_take_all_memory_are_stopped():
    overrun, clobber = "ctypes.memset(fenced().ctypes.data, 0, 65)", "ctypes.memset(objects().ctypes.data, 1, 8)"
    returned, findings = try_out([overrun, "W.recv()", clobber, "np.empty(1 << 32, 'B')", "W.size"])
    assert returned == [False, False, False, False, True]
    assert findings == [f"SIGSEGV in {overrun}", f"SIGSEGV in {clobber}"]


def test_a_call_that_cannot_be_interrupted_is_named():
    deaf = "(s := __import__('signal'), s.pthread_sigmask(s.SIG_BLOCK, [s.SIGALRM]), s.pause())"
    assert try_out([deaf], deadline=1) == [[False], [f"a hang in {deaf}"]]


def test_calls_that_once_crashed_do_so_no_more():
    """They are kept as text because what a seed gives changes with every new call or value."""
    refused = [
        "skipping_init(tagwire.Comm).send(1, 0)",
        "tagwire.wait_all([tagwire.Request.__new__(tagwire.Request)])",
        "tagwire.Comm.send(None, 1, 0)",
        "MPI.Comm.Get_size('text')",
        "MPI.Status.tomemory(1)",
        "loaded(tagwire.world().dup()).recv_into(objects('d,O')[['f0']])",
        "loaded(tagwire.world().dup()).recv_into(c_objects(ctypes.Union))",
        "W.Gather(fenced(), [c_objects(ctypes.Union), MPI.BYTE])",
    ]
    collected = ["memoryview(MPI.buffer(bytearray(8)))", "W.Recv_init(MPI.buffer(bytearray(8)))"]
    returned, findings = try_out(refused + collected)
    assert findings == []
    assert returned == [False] * len(refused) + [True] * len(collected)
