"""Standard input, output and error under `tagwire run`."""

import hashlib
import os
import pty
import subprocess
from pathlib import Path

from support.jobs import write_program
from support.processes import TAGWIRE, Process, is_alive, wait_until
from tagwire_worker.console import LinePrinter


def test_lines_of_any_length_stay_whole_and_in_order(run_job):
    program = """
        import os
        rank = os.environ["TAGWIRE_RANK"]
        for number in range(2000):
            print(rank, number, rank * (200_000 if number % 500 == 0 else 20))
    """
    lines = run_job(program, 4, "--tag-output").lines
    for rank in "0123":
        expected = [f"[{rank}] {rank} {n} {rank * (200_000 if n % 500 == 0 else 20)}" for n in range(2000)]
        assert [line for line in lines if line.startswith(f"[{rank}]")] == expected
    assert len(lines) == 8000


def test_the_streams_are_kept_apart(run_job):
    result = run_job("import sys; print('out'); print('err', file=sys.stderr)", 1)
    assert (result.stdout, result.stderr) == ("out\n", "err\n")


def test_bytes_pass_unchanged(run_job, tmp_path):
    data = hashlib.shake_128(b"seed").digest(6 << 20).replace(b"\n", b"") + b"\xff\r\n\0"
    with (tmp_path / "copy").open("wb") as copy:
        run_job("import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())", 1, stdin=data, stdout=copy)
    assert (tmp_path / "copy").read_bytes() == data


def test_only_rank_0_reads_stdin(run_job):
    result = run_job("import sys; print(repr(sys.stdin.read()))", 3, "--tag-output", stdin="héllo\n", transport="mixed")
    assert sorted(result.lines) == ["[0] 'héllo\\n'", "[1] ''", "[2] ''"]


def test_output_is_live_and_a_prompt_shows(start_job):
    job = start_job("print('first'); print('hello', input('name? '))", 1, "--tag-output", stdin=subprocess.PIPE)
    job.wait_for("[0] first\n[0] name? ")
    with job.popen.stdin as keyboard:
        keyboard.write(b"you\n")
    assert job.wait().check().stdout == "[0] first\n[0] name? hello you\n"


def test_rank_0_reads_the_terminal(tmp_path):
    program = write_program(tmp_path, "import sys; print(sys.stdin.isatty(), input())")
    keyboard, terminal = pty.openpty()
    with Process(["setsid", "--ctty", TAGWIRE, "run", "-n", 1, program], stdin=terminal) as job:
        os.write(keyboard, b"typed\n")
        assert job.wait().check().lines == ["True typed"]
    os.close(keyboard)
    os.close(terminal)


def test_a_closed_pipe_ends_the_job_quietly(start_job):
    job = start_job("while True: print('more')", 2, stdout=subprocess.PIPE)
    with job.popen.stdout as reader:
        assert reader.readline() == b"more\n"
    assert job.wait().check(141).stderr == ""


def test_a_full_disk_is_named(run_job):
    with open("/dev/full", "wb") as full:
        result = run_job("print('lost')", 1, stdout=full, check=False).check(125)
    assert "No space left" in result.stderr


def test_closed_standard_streams_are_harmless(tmp_path):
    program = write_program(tmp_path, "import sys; print(sys.stdin.read()); sys.exit(7)")
    Process(["sh", "-c", f"exec {TAGWIRE} run -n 2 {program} <&- >&- 2>&-"]).wait().check(7)


def test_a_stalled_reader_holds_up_the_printing_but_not_a_failure(start_job, tmp_path):
    program = """
        import os, select, sys, time
        from pathlib import Path
        clogged = Path(sys.argv[1])
        if os.environ["TAGWIRE_RANK"] == "0":
            written = 0
            while select.select([], [1], [], 1.0)[1] or written < 1 << 20:
                written += os.write(1, b"x" * 1023 + b"\\n")
            clogged.with_suffix(".new").write_text(f"{os.getpid()} {written}")
            clogged.with_suffix(".new").rename(clogged)
            time.sleep(600)
        while not clogged.exists():
            time.sleep(0.01)
        sys.exit(3)
    """
    clogged = Path(tmp_path, "clogged")
    job = start_job(program, 2, args=[clogged], stdout=subprocess.PIPE)
    wait_until(clogged.exists, "the printing rank to be held up")
    pid, written = map(int, clogged.read_text().split())
    assert written < 4 << 20
    wait_until(lambda: not is_alive(pid), "the printing rank to be ended")
    with job.popen.stdout as reader:
        assert len(reader.read()) == written
    job.wait().check(3)


def test_an_unfinished_line_is_ended_before_another_ranks():
    printer = LinePrinter(tag=True)
    pieces = [(0, b"wait"), (0, b"ing"), (1, b"a\nb\n"), (0, b"\n"), (0, b"c"), (1, b"\n"), (0, b"d\n")]
    shown = b"".join(printer.render(rank, "stdout", data) for rank, data in pieces)
    assert shown == b"[0] waiting\n[1] a\n[1] b\n[0] c\n[1] \n[0] d\n"
