"""`tagwire shims`, in an environment of its own."""

import site
import sys

import pytest

from support.processes import Process

RESTARTS_ITSELF = """
import os, subprocess, sys
from mpi4py import MPI
if "RESTARTED" not in os.environ:
    sys.exit(subprocess.call(["mpirun", "-np", "2", sys.executable, *sys.argv], env={**os.environ, "RESTARTED": "1"}))
print(MPI.COMM_WORLD.allreduce(1))
"""


class Environment:
    """It sees our packages, and has a folder of its own for any that are added."""

    def __init__(self, folder):
        Process([sys.executable, "-m", "venv", "--without-pip", folder]).wait().check()
        self.folder = folder
        self.site = next(folder.glob("lib/*/site-packages"))
        (self.site / "ours.pth").write_text(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")

    def python(self, *arguments):
        return Process([self.folder / "bin/python", *arguments], env={"PATH": self.folder / "bin"}).wait()

    def shims(self, action):
        return self.python("-m", "tagwire_cli", "shims", action)

    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "my env")


def test_install_serves_scripts_and_pip_and_remove_undoes_it_exactly(environment, tmp_path):
    before = environment.files()
    assert environment.shims("status").check().stdout.count("not installed") == 3
    for _ in range(2):
        environment.shims("install").check()
    assert environment.shims("status").check().stdout.count("tagwire's") == 3
    (tmp_path / "p.py").write_text(RESTARTS_ITSELF)
    assert environment.python(tmp_path / "p.py").check().lines == ["2", "2"]
    assert environment.python("-c", "import mpi4py.futures, mpi4py.util.pkl5").status == 0
    assert environment.python("-m", "mpi4py", "--version").check().lines == ["mpi4py 4.1.2"]
    assert "already satisfied" in environment.python("-m", "pip", "install", "--no-index", "mpi4py>=4").check().stdout
    for _ in range(2):
        environment.shims("remove").check()
    assert environment.files() == before


@pytest.mark.parametrize("theirs", ["mpi4py/__init__.py", "mpi4py-3.1.6.dist-info/METADATA", "../../../bin/mpirun"])
def test_another_mpis_files_are_left_alone(environment, theirs):
    path = environment.site / theirs
    path.parent.mkdir(exist_ok=True)
    path.write_text("Name: mpi4py\nVersion: 3.1.6\n")
    before = environment.files()
    assert "is not tagwire's" in environment.shims("install").check(2).stderr
    assert "another MPI's" in environment.shims("status").check().stdout
    environment.shims("remove").check()
    assert environment.files() == before


def test_remove_spares_what_has_since_replaced_a_shim(environment):
    environment.shims("install").check()
    replaced = [environment.site / "mpi4py/__init__.py", environment.folder / "bin/mpiexec"]
    for path in replaced:
        path.write_text("theirs")
    environment.shims("remove").check()
    assert [path.read_text() for path in replaced] == ["theirs"] * 2
    assert not (environment.folder / "bin/mpirun").exists()
