"""What goes to the workers with a job, and which Python runs it there."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.processes import wait_until

OFFLINE = ("-x", "UV_NO_INDEX=1", "-x", "UV_OFFLINE=1")
FINDER = """
import importlib.machinery, sys
class Finder:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] == "lab":
            return importlib.machinery.PathFinder.find_spec(name, [{copy!r} + "/lab" * ("." in name)])
sys.meta_path.insert(0, Finder())
"""


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "project" / name).write_text(text)
        return tmp_path / "project"

    return write


@pytest.fixture
def environment(tmp_path):
    """Another one, with nothing in it, and its folder for packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "an env"], check=True)
    return tmp_path / "an env", next((tmp_path / "an env").glob("lib/*/site-packages"))


def wheel(folder, name, source, needs=()):
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-1.0.dist-info"
    needed = "".join(f"Requires-Dist: {each}\n" for each in needs)
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", source)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needed}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/entry_points.txt", f"[console_scripts]\n{name} = {name}:main\n")
        archive.writestr(f"{info}/RECORD", "")


@pytest.mark.parametrize(
    "command",
    [["-m", "lab.train"], ["scripts/run.py"], ["python", "-u", "scripts/run.py"], ["sh", "go.sh"], ["./go.sh"]],
)
def test_an_ordinary_project_starts_at_the_first_try(cluster, write, command):
    train = "import sys, tagwire; print(tagwire.world().size, open(sys.argv[1].split('=')[1]).read())"
    root = write(
        {
            "pyproject.toml": "",
            "src/lab/__init__.py": "",
            "src/lab/train.py": train,
            "scripts/run.py": "import lab.train",
            "go.sh": '#!/bin/sh\npython -m lab.train "$@"',
            "configs/a.yaml": "rate",
        }
    )
    (root / "go.sh").chmod(0o755)
    assert cluster.cli("submit", "-n", 3, *command, "--config=configs/a.yaml", cwd=root).lines == ["3 rate"] * 3


def test_a_job_starts_in_the_same_folder_of_the_project(cluster, write, tmp_path):
    source = "import lab, shutil; shutil.copy('../data/in', 'out'); shutil.copy('../data/in', '../data/copy')"
    root = write({"pyproject.toml": "", "lab/__init__.py": "", "data/in": "1", "runs/a/../main.py": source})
    cluster.cli("submit", "-n", 1, "main.py", "../data/in", cwd=root / "runs")
    cluster.cli("fetch", cluster.json("jobs")[0]["id"], "--to", out := tmp_path / "out")
    assert sorted(str(path.relative_to(out)) for path in out.rglob("*") if path.is_file()) == [
        "_parent/data/copy",
        "out",
    ]


@pytest.mark.parametrize("layout", ["src/", ""])
@pytest.mark.parametrize("install", ["path file", "finder", "PYTHONPATH"])
def test_shipped_code_wins_over_a_copy_on_the_worker(cluster, write, environment, tmp_path, layout, install):
    (copy := tmp_path / "copy/lab").mkdir(parents=True)
    for name in ("__init__.py", "part.py"):
        (copy / name).write_text("print('installed')")
    env, packages = environment
    if install == "finder":
        (packages / "finder.py").write_text(FINDER.format(copy=str(copy.parent)))
    if install != "PYTHONPATH":
        (packages / "zzz.pth").write_text("import finder" if install == "finder" else str(copy.parent))
    flags = ["-x", f"PYTHONPATH={copy.parent}"] if install == "PYTHONPATH" else ["--python", env]
    root = write({f"{layout}lab/{name}": "print('shipped')" for name in ("__init__.py", "part.py")})
    write({"scripts/run.py": "import lab.part"})
    assert cluster.cli("submit", "-n", 1, *flags, "scripts/run.py", cwd=root).lines == ["shipped"] * 2


def test_a_shipped_module_does_not_stand_in_for_the_standard_library(cluster, write):
    root = write(
        {"src/queue.py": "1 / 0", "src/socket.py": "1 / 0", "main.py": "import queue, tagwire; tagwire.world()"}
    )
    cluster.cli("submit", "-n", 2, "main.py", cwd=root)


def test_a_dry_run_lists_the_files_and_needs_no_broker(cluster, write):
    root = write({"main.py": "", "a.csv": "123", "b.log": "", "c.log": "", ".gitignore": "*.log"})
    words = ("submit", "--dry-run", "--broker", "127.0.0.1:1", "-n", 1, "--include", "c.log", "main.py")
    result = cluster.cli(*words, "a.csv", "b.log", "c.log", cwd=root)
    assert [line.split() for line in result.lines] == [["3", "B", "a.csv"], ["0", "B", "c.log"], ["0", "B", "main.py"]]
    assert "left out what git ignores: b.log;" in result.stderr and "would send 3 files" in result.stderr


def test_chdir_runs_in_place_and_ships_nothing(cluster, write):
    root = write({"main.py": "import os; print(os.getcwd(), os.environ['PWD'])"})
    assert cluster.cli("submit", "-n", 1, "--chdir", "project", "main.py", cwd=root.parent).lines == [f"{root} {root}"]
    assert cluster.cli("submit", "-n", 1, "--dry-run", "--chdir", root, "main.py").stdout == ""
    assert "/absent" in cluster.cli("submit", "-n", 1, "--chdir", "/absent", "main.py", check=False).check(127).stderr


def test_python_picks_an_environment(cluster, write, environment):
    env, _ = environment
    root = write({"main.py": "import sys; from mpi4py import MPI; print(sys.prefix, MPI.COMM_WORLD.allreduce(1))"})
    for python, command in ((env, ["main.py"]), (env / "bin/python", ["sh", "-c", "python main.py"])):
        assert cluster.cli("submit", "-n", 3, "--python", python, *command, cwd=root).lines == [f"{env} 3"] * 3
    for python, words in (("/absent/python", "no Python at /absent/python"), ("/bin/false", "cannot run ranks")):
        assert (
            words
            in cluster.cli("submit", "-n", 1, "--python", python, "main.py", cwd=root, check=False).check(125).stderr
        )


def test_requirements_are_installed_once_and_get_our_mpi4py(make_cluster, write, tmp_path):
    cluster = make_cluster(worker_args=["--work-dir", tmp_path / "work dir"])
    source = "import numpy, sys\nfrom mpi4py import MPI\ndef main(): print({}, MPI.COMM_WORLD.allreduce(1), sys.prefix)"
    root = write(
        {
            "pyproject.toml": '[tool.tagwire]\nrequirements = "needs/all.txt"',
            "needs/all.txt": "\ufeff# Ours\r\n\r\n-r base.txt\r\nmpi4py==3.1.5\r\n",
            "needs/base.txt": "--find-links ../wheels\nsolver",
            "main.py": "import solver; solver.main()",
        }
    )

    def run(*command):
        (line,) = set(cluster.cli("submit", "-n", 4, *OFFLINE, *command, cwd=root).lines)
        return line.split(maxsplit=2)

    wheel(root / "wheels", "solver", source.format(1), ["mpi4py>=3"])
    *answer, prefix = run("main.py")
    assert answer == ["1", "4"]
    (mark := Path(prefix, "mark")).touch()
    assert run("solver") == ["1", "4", prefix] and mark.exists()
    wheel(root / "wheels", "solver", source.format(2), ["mpi4py>=3"])
    assert run("main.py")[0] == "2"
    assert cluster.json("jobs")[0]["results"]["files"] == 0


def test_a_failed_install_shows_the_installers_words_and_starts_no_rank(cluster, write, tmp_path):
    root = write({"needs.txt": "no-such-package-here==1"})
    words = ("submit", "-n", 4, *OFFLINE, "--requirements", "needs.txt", "touch", tmp_path / "started")
    said = cluster.cli(*words, cwd=root, check=False).check(125).stderr
    assert "cannot install needs.txt; uv says:" in said and "no-such-package-here" in said
    assert cluster.json("jobs")[0]["cause"] == "start_failed" and not (tmp_path / "started").exists()


BACKEND = """
import zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/lab-1-py3-none-any.whl", "w") as wheel:
        files = {"lab/__init__.py": open("src/lab/__init__.py").read(), "lab/built.py": "print('built')"}
        files["lab-1.dist-info/METADATA"] = "Metadata-Version: 2.1\\nName: lab\\nVersion: 1\\n"
        files["lab-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
        files["lab-1.dist-info/RECORD"] = "".join(f"{name},,\\n" for name in files)
        for name, text in files.items():
            wheel.writestr(name, text)
    return "lab-1-py3-none-any.whl"
build_editable = build_wheel
"""


def test_a_project_that_installs_itself_has_its_built_files_and_one_environment(cluster, write):
    root = write(
        {
            "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]',
            "backend.py": BACKEND,
            "needs.txt": "-e .",
            "src/lab/__init__.py": "",
            "main.py": "import sys, lab.built; print(sys.prefix); open('out', 'a').write('x')",
        }
    )
    first = cluster.cli("submit", "-n", 1, *OFFLINE, "--requirements", "needs.txt", "main.py", cwd=root).lines
    assert first[0] == "built"
    assert cluster.cli("rerun", cluster.json("jobs")[0]["id"], *OFFLINE, "--resume").lines == first
    assert cluster.json("jobs")[0]["results"]["files"] == 1
    shared = cluster.cli("submit", "--dry-run", "-n", 1, "--chdir", root, "--requirements", "needs.txt", "a", cwd=root)
    assert [line.split()[-1] for line in shared.lines] == ["needs.txt"]


def test_the_installers_words_hide_the_values_of_variables(cluster, write):
    root = write({"needs.txt": "a @ file:///absent/${TOKEN}/a-1-py3-none-any.whl"})
    words = ("submit", "-n", 1, *OFFLINE, "-x", "TOKEN=hunter2", "--requirements", "needs.txt", "true")
    said = cluster.cli(*words, cwd=root, check=False).check(125).stderr + cluster.cli("jobs", "--json").stdout
    assert "/absent/${TOKEN}/" in said and "hunter2" not in said


def test_cancelling_ends_an_install(cluster, write, tmp_path):
    backend = f"import os, time\nopen({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))\ntime.sleep(600)"
    system = '[build-system]\nrequires = []\nbuild-backend = "slow"\nbackend-path = ["."]'
    root = write({"needs.txt": "-e ./part", "part/pyproject.toml": system, "part/slow.py": backend})
    job = cluster.cli("submit", "-d", "-n", 4, *OFFLINE, "--requirements", "needs.txt", "true", cwd=root).stdout.strip()
    pid = wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text(), "the build to start")
    assert cluster.json("status", job)["reason"] == "its workers are installing needs.txt"
    assert "cancelled" in cluster.cli("cancel", job).stdout
    wait_until(lambda: not Path(f"/proc/{pid}/cwd").exists(), "the build to be killed")
    wait_until(lambda: not list(cluster.home.glob("work/job-*")), "the folders to go")
