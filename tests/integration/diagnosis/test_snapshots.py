"""What a rank's view holds when there is more than it may look at. Each program inspects itself, in a world of one."""

import sys
from textwrap import dedent

from support.processes import Process

PREAMBLE = """\
import threading, time, tagwire
from tagwire._collectives.call import begin
from tagwire._rank import inspection, process
comm = tagwire.world()
session = process._process.session

def wait_of(call, *arguments):
    threading.Thread(target=call, args=arguments, daemon=True).start()
    while not (waits := [thread.wait for thread in inspection.view(session).threads if thread.wait]):
        time.sleep(0.01)
    return waits[0]
"""


def run(body):
    with Process([sys.executable, "-c", PREAMBLE + dedent(body)]) as process:
        return process.wait().check().lines


def test_a_wait_for_any_lists_its_last_need_however_far_down():
    body = """
        needs = wait_of(tagwire.wait_any, [*(comm.irecv(0, tag) for tag in range(50_000)), comm.irecv()]).needs
        print(len(needs), needs[-1].kind, needs[-1].peer)
    """
    assert run(body) == ["101 receive None"]


def test_a_wait_for_any_that_is_cut_may_end_by_itself():
    body = "print(*(need.kind for need in wait_of(tagwire.wait_any, [comm.irecv(0)] * 1_100_000).needs))"
    assert run(body) == ["receive unknown"]


def test_a_wait_for_all_that_is_cut_keeps_what_it_found():
    body = "print(*(need.kind for need in wait_of(tagwire.wait_all, [comm.irecv(0)] * 1_100_000).needs))"
    assert run(body) == ["receive"]


def test_an_operation_of_a_new_kind_is_unknown():
    body = """
        from tagwire._progress import waiting
        operation = begin(session.world, "bcast", 0).receive(0)
        operation.kind = 99
        print(*(need.kind for need in wait_of(waiting.wait_all, [operation], "read").needs))
    """
    assert run(body) == ["unknown"]


def test_threads_that_are_not_listed_count_as_running():
    body = """
        threading.stack_size(256 << 10)
        never = threading.Event()
        for _ in range(1100):
            threading.Thread(target=never.wait, daemon=True).start()
        threads = inspection.view(session).threads
        print(len(threads), threads[-1].name, threads[-1].wait, len(threads[0].stack) > 1, len(threads[-2].stack))
    """
    assert run(body) == ["1025 too many to list None True 1"]


def test_thousands_of_schedules_may_advance_unseen():
    body = """
        def schedule():
            yield [begin(session.world, "bcast", 0).receive(0)]

        for count in (10, 5000):
            running = [session.world.start(schedule()) for _ in range(count)]
            view = inspection.view(session)
            print(view.schedules, [step.kind for step in view.steps])
    """
    assert run(body) == ["10 []", "5010 ['unknown']"]
