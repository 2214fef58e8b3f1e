"""Standard input, output and error under `tagwire run`."""

import hashlib
import os
import pty
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from support.jobs import write_program
from support.processes import TAGWIRE, Process, is_alive, process_state, wait_until
from tagwire_common.lines import LinePrinter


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


@pytest.mark.parametrize("command", [[], [sys.executable, "-I"], ["env", "PYTHONUNBUFFERED=1", sys.executable]])
def test_a_large_print_survives_timer_signals_and_a_handler_that_prints(tmp_path, command):
    program = """
        import signal, sys
        signal.signal(signal.SIGALRM, lambda *_: print(end="."))
        signal.setitimer(0, 0.002, 0.002)
        print(("x" * 99 + "\\n") * 100_000, end="")
        signal.setitimer(0, 0)
    """
    result = Process([TAGWIRE, "run", "-n", 1, *command, write_program(tmp_path, program)]).wait().check()
    assert result.stdout.replace(".", "") == ("x" * 99 + "\n") * 100_000


def test_a_large_print_survives_ctrl_z(start_job):
    job = start_job("import os; print(os.getpid()); print('x' * 10_000_000)", 1, stdout=subprocess.PIPE)
    with job.popen.stdout as reader:
        pid = int(reader.readline())
        reader.peek(1)
        job.signal(signal.SIGTSTP)
        wait_until(lambda: process_state(pid) == process_state(job.pid) == "T", "the job to stop")
        job.signal(signal.SIGCONT)
        assert len(reader.read()) == 10_000_001


@pytest.mark.parametrize("command", [[], ["env", sys.executable]])
def test_unfinished_lines_and_the_output_of_c_code_are_live(tmp_path, command):
    program = """
        import ctypes, os, tagwire
        tagwire.world()
        print("from Python,", end=" ")
        ctypes.CDLL(None).printf(b"from C")
        os.kill(os.getpid(), 9)
    """
    job = Process([TAGWIRE, "run", "-n", 1, *command, write_program(tmp_path, program)], env={"PYTHONUNBUFFERED": None})
    assert job.wait().check(137).stdout == "from Python, from C"


def test_at_a_terminal_the_ranks_have_one_too(launch, tmp_path):
    program = """
        import os, sys
        print(sys.stdout.isatty(), sys.stderr.isatty(), *os.get_terminal_size(), file=sys.stderr)
        print("x" * 1000)
    """
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (31, 97))
    job = launch(program, stdout=terminal)
    assert set(job.wait()) == {0}
    assert job.output.count("True False 97 31") == 2
    os.close(terminal)
    shown = b""
    with pytest.raises(OSError, match="Input/output"):
        while True:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert shown == (b"x" * 1000 + b"\r\n") * 2


def test_a_pager_does_not_wait_for_keys_that_cannot_come(start_job):
    screen, terminal = pty.openpty()
    program = "import os, pydoc; pydoc.pager('text'); print(os.environ['PAGER']); os.read(2, 1)"
    job = start_job(program, 1, stdout=terminal, stderr=terminal, env={"PAGER": "sleep 600", "TERM": "xterm"})
    job.wait().check(1)
    assert b"textcat" in os.read(screen, 1000)
    os.close(screen)
    os.close(terminal)


def test_the_ranks_terminals_follow_the_windows_size(start_job):
    program = """
        import os, signal, sys, time
        signal.signal(signal.SIGWINCH, lambda *_: sys.exit(print(*os.get_terminal_size(2))))
        print("ready")
        time.sleep(600)
    """
    screen, terminal = pty.openpty()
    job = start_job(program, 1, stderr=terminal)
    job.wait_for("ready")
    termios.tcsetwinsize(terminal, (20, 60))
    job.signal(signal.SIGWINCH)
    assert job.wait().check().lines == ["ready", "60 20"]
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(("reader", "read"), [(1, ["0 ''", "1 'input'"]), ("none", ["0 ''", "1 ''"])])
def test_stdin_goes_to_the_rank_that_is_named(launch, reader, read):
    program = "import os, sys; print('read', os.environ['TAGWIRE_RANK'], repr(sys.stdin.read()))"
    job = launch(program, "--stdin", reader, stdin="input")
    assert set(job.wait()) == {0}
    assert sorted(line[5:] for line in job.output.splitlines() if line.startswith("read")) == read


def test_each_rank_has_files_in_the_output_folder(launch, tmp_path):
    folder = tmp_path / "logs {0} %r"
    folder.mkdir()
    (folder / "rank-0.stderr").write_text("an earlier job's")
    program = "import tagwire; c = tagwire.world(); print('out', c.rank); c.barrier(); 1 / (1 - c.rank)"
    job = launch(program, "--output-dir", folder)
    assert (set(job.wait()), job.output.count("out ")) == ({1}, 2)
    files = {path.name: path.read_text() for path in folder.iterdir()}
    assert files.pop("rank-1.stderr").endswith("ZeroDivisionError: division by zero\n")
    assert files == {"rank-0.stdout": "out 0\n", "rank-0.stderr": "", "rank-1.stdout": "out 1\n"}


def test_an_output_file_that_cannot_be_written_fails_the_command(launch, tmp_path):
    (tmp_path / "rank-1.stdout").symlink_to("/dev/full")
    job = launch("print('lost')", "--output-dir", tmp_path)
    assert job.wait()[-1] == 125
    assert "rank-1.stdout: No space left" in job.output
