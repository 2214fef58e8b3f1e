"""The process from which the fork servers of a job's spawned worlds are forked."""

import os

from support.spawning import family

TELL_TEMPLATE = """
    from tagwire_worker.host import procfs
    parent.send(procfs.stat(os.getppid()).parent, 0)
    parent.Disconnect()
"""
ASK = """
    def ask():
        children = spawn()
        answer = children.recv()
        children.Disconnect()
        return answer
"""


def test_worlds_come_from_one_template_which_ends_with_the_job(run_job):
    [line] = run_job(family(f"{ASK}\n    print(ask(), ask(), ask())", TELL_TEMPLATE), 1).lines
    [template] = set(line.split())
    assert not os.path.exists(f"/proc/{template}")


def test_a_template_that_was_killed_is_replaced(run_job):
    parents = f"""{ASK}
    from tagwire_worker.host import procfs
    os.kill(first := ask(), signal.SIGKILL)
    while procfs.stat(first).alive:
        time.sleep(0.01)
    print(ask() != first)
    """
    assert run_job(family(parents, TELL_TEMPLATE), 1).lines == ["True"]


def test_a_child_starts_with_signals_as_a_first_rank_does(run_job):
    state = "signal.pthread_sigmask(signal.SIG_BLOCK, ()), [signal.getsignal(each) for each in (2, 15, 17)]"
    show = f"print({state})"
    first, spawned = run_job(family(f"{show}; spawn().Disconnect()", f"{show}; parent.Disconnect()"), 1).lines
    assert first == spawned


def test_the_templates_thread_count_does_not_reach_the_children(run_job):
    children = 'parent.send(os.environ["OMP_NUM_THREADS"], 0); parent.Disconnect()'
    result = run_job(family(f"{ASK}\n    print(ask())", children), 1, "--cpus-per-rank", "2")
    assert result.lines == ["2"]
