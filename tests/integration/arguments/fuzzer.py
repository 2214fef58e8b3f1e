"""Throws wrong arguments at every public call, and prints each that ends the process instead of raising.

    python -m integration.arguments.fuzzer [--seeds FIRST:END] [--calls N] [--only PATTERN]      in the folder tests

The calls run in child processes, each a world of one with little memory. A call that blocks is interrupted.
A finding is an expression in the names of values.py.
"""

import argparse
import gc
import json
import mmap
import os
import re
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import tagwire.mpi

tagwire.mpi.rc.initialize = False  # Each child starts its own.

from integration.arguments import calls, values  # noqa: E402

MPI = values.MPI

PATIENCE = 0.02
"""Seconds before a call is interrupted. On a busy machine that costs some depth, and cannot fail the test."""
DEADLINE = 60
"""Seconds before a call that ignores the interruptions is a finding."""
SPARE_MEMORY = 1 << 30
TARGETS_PER_CHILD = 12

FINALIZE = "MPI.Finalize()  # The calls after this one find MPI ended."

# What became of a statement
UNTRIED, STARTED, RAISED, RETURNED = range(4)


class Interrupted(BaseException):
    pass


class Runner:
    """Runs statements in this process, none for long."""

    def __init__(self):
        self._is_inside = False
        signal.signal(signal.SIGALRM, self._interrupt)

    def _interrupt(self, *_):
        if self._is_inside:
            self._is_inside = False
            raise Interrupted

    def attempt(self, function, *args):
        """The result in a list, or an empty list if it raised."""
        try:
            try:
                self._is_inside = True
                signal.setitimer(signal.ITIMER_REAL, PATIENCE)
                return [function(*args)]
            finally:
                self._is_inside = False
        except BaseException:
            return []

    def run(self, statement):
        returned = self._evaluate(statement)
        while values.watched:
            self.attempt(values.watched.pop())
        gc.collect(1)
        return returned

    def _evaluate(self, statement):
        results = self.attempt(eval, compile(statement, "<call>", "eval"), dict(vars(values)))
        # The collector takes a cycle apart in an order that counting references never does.
        cycle = [*results]
        cycle.append(cycle)
        for result in results:
            for thing in result if type(result) is tuple else [result]:
                for use in uses_of(thing):
                    cycle += self.attempt(use)
        return bool(results)


def uses_of(thing):
    """A wrong argument may do its harm only when the result is used."""
    if isinstance(thing, MPI.Prequest):
        yield thing.Start
    if isinstance(thing, MPI.Request | tagwire.Request):
        yield thing.test
    if isinstance(thing, MPI.Datatype):
        for holder in values.fenced(), MPI.BOTTOM:
            yield lambda spec=[holder, 1, thing]: thing.Commit() and values.W.Sendrecv_replace(spec, 0, 5, 0, 5)
    if isinstance(thing, MPI.buffer):
        yield lambda: memoryview(thing)
        yield lambda: bytes(memoryview(thing)[-64:])
        yield lambda: memoryview(thing).__setitem__(slice(16), b"A" * 16)
    if type(thing) in calls.classes():
        yield thing.__repr__


def child(statements, first, states):
    """Returns early if a call has spoilt the world for those that follow."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (SPARE_MEMORY,) * 2)
    warnings.simplefilter("ignore")
    runner, has_ended = Runner(), False
    MPI.Init_thread()
    for number, statement in enumerate(statements[first:], first):
        states[number] = STARTED
        states[number] = RETURNED if runner.run(statement) else RAISED
        has_ended = has_ended or statement == FINALIZE
        if not has_ended and (MPI.Is_finalized() or not values.W or values.W.Is_revoked()):
            break
    gc.collect()


def outcome(pid):
    """The child's exit code, which is negative for a signal, or None if it had to be killed."""
    if not signal.sigtimedwait([signal.SIGCHLD], DEADLINE):
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        signal.sigtimedwait([signal.SIGCHLD], 0)
        return None
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def try_out(statements):
    """Whether each statement returned, and the findings by statement. After a crash, another child does the rest."""
    findings = {}
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    # Any text may be taken for a file to make or delete.
    with mmap.mmap(-1, len(statements) + 1) as states, tempfile.TemporaryDirectory() as folder:
        while (first := states[:].index(UNTRIED)) < len(statements):
            states[first] = STARTED
            if not (pid := os.fork()):
                try:
                    os.chdir(folder)
                    child(statements, first, states)
                    os._exit(0)
                finally:
                    traceback.print_exc()
                    os._exit(1)
            code, last = outcome(pid), states[:].index(UNTRIED) - 1
            was_asked_to_end = code is not None and code >= 0 and "Abort(" in statements[last]
            if (code != 0 or states[last] == STARTED) and not was_asked_to_end:
                ending = "a hang" if code is None else signal.Signals(-code).name if code < 0 else f"status {code}"
                findings[last] = f"{ending} {'in' if states[last] == STARTED else 'after'} {statements[last]}"
        return [state == RETURNED for state in states[:-1]], findings


def fuzz(targets, seed, per_parameter):
    """A report on each target. Each is also called after Finalize, on an object from before."""
    writers = {target.name: calls.Writer(target, seed) for target in targets}
    script = [(name, text) for name, writer in writers.items() for text in writer.statements(per_parameter)]
    subjects = {name: writer.subject() for name, writer in writers.items()}
    script += [(name, f"kept.update({{{name!r}: {subject}}})") for name, subject in subjects.items()]
    script += [(targets[-1].name, FINALIZE)]
    for name, writer in writers.items():
        script += [(name, f"{writer.statement(f'kept[{name!r}]')}  # after Finalize, having kept {subjects[name]}")]
    returned, findings = try_out([text for _, text in script])
    for name in writers:
        own = [number for number, (target, text) in enumerate(script) if target == name]
        tried = [number for number in own if not script[number][1].startswith(("kept.update", FINALIZE))]
        yield {
            "target": name,
            "seed": seed,
            "calls": len(tried),
            "returned": sum(returned[number] for number in tried),
            "findings": [findings[number] for number in own if number in findings],
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", default="0:1")
    parser.add_argument("--calls", type=int, default=10, help="for each seed, target and parameter")
    parser.add_argument("--only", default="", help="a pattern for the targets' names")
    options = parser.parse_args()
    targets = [target for target in calls.targets() if re.search(options.only, target.name)]
    gc.freeze()  # or each child's collection would copy all of this process's pages
    found = False
    for seed in range(*map(int, options.seeds.split(":"))):
        for start in range(0, len(targets), TARGETS_PER_CHILD):
            for report in fuzz(targets[start : start + TARGETS_PER_CHILD], seed, options.calls):
                print(json.dumps(report), flush=True)
                found = found or bool(report["findings"])
    return found


if __name__ == "__main__":
    sys.exit(main())
