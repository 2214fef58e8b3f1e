"""The files in git make an sdist, the sdist makes a wheel, and the wheel runs away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from support.paths import ROOT
from support.processes import Process

PACKAGES = {"tagwire_common", "tagwire", "tagwire_worker", "tagwire_broker", "tagwire_dashboard", "tagwire_cli"}
QUICK_BUILD = {"CFLAGS": "-O0"}
PROGRAM = """
import sys, tagwire
from mpi4py import MPI
assert tagwire.__file__.startswith(sys.prefix)
print(MPI.get_vendor()[0], tagwire.world().allreduce(MPI.COMM_WORLD.rank))
"""
# In a process of its own, since Jedi's helper process lives as long as its parent.
COMPLETE = """
import jedi, json, sys
installed, project = jedi.create_environment(sys.argv[1] + "/venv", safe=False), jedi.Project(sys.argv[1])
offered = jedi.Script(sys.argv[2], environment=installed, project=project).complete()
public = [each for each in offered if not each.name.startswith("_")]
print(json.dumps({each.name: each.type == "function" and not each.docstring(raw=True) for each in public}))
"""
NATIVE = "import tagwire\n"
MPI = "from tagwire.mpi import MPI\n"

pytestmark = [
    pytest.mark.timeout(1200),
    pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout"),
]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", cwd=source)
    return next(source.glob("dist/*.tar.gz"))


def install(sdist, folder, **variables):
    """Returns the wheel. The new environment borrows our dependencies, so that nothing is downloaded."""
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-index", "--no-cache-dir"]
    run(
        *pip,
        "wheel",
        *offline,
        "--no-build-isolation",
        "--wheel-dir",
        folder,
        sdist,
        env=os.environ | QUICK_BUILD | variables,
    )
    wheel = next(folder.glob("*.whl"))
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    run(*pip, "--python", folder / "venv/bin/python", "install", *offline, wheel)
    (next(folder.glob("venv/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (folder / "program.py").write_text(PROGRAM)
    return wheel


def tagwire(folder, *arguments):
    return Process([folder / "venv/bin/tagwire", *arguments], cwd=folder).wait()


@pytest.fixture(scope="module")
def wheel(sdist, tmp_path_factory):
    return install(sdist, tmp_path_factory.mktemp("installed"))


def test_the_wheel_runs_jobs_and_holds_nothing_but_our_packages(wheel):
    names, folder = zipfile.ZipFile(wheel).namelist(), wheel.parent
    assert {name.partition("/")[0] for name in names if ".dist-info" not in name} == {*PACKAGES, "tagwire.pth"}
    assert "tagwire_dashboard/static/index.html" in names
    for transport in ("auto", "zmq"):
        result = tagwire(folder, "run", "-n", 3, "--transport", transport, "program.py").check()
        assert result.lines == ["tagwire 3"] * 3
    isolated = [folder / "venv/bin/python", "-I", "program.py"]
    assert tagwire(folder, "run", "-n", 2, *isolated).check().lines == ["tagwire 1"] * 2


def test_without_a_compiler_the_client_works_and_the_rest_says_what_is_missing(sdist, tmp_path, cluster):
    install(sdist, tmp_path, CC="false")
    assert "C compiler" in tagwire(tmp_path, "run", "-n", 1, "program.py").check(125).stderr
    (tmp_path / "hello.py").write_text("print('hello')")
    submit = [tmp_path / "venv/bin/tagwire", "submit", "-n", 1, "hello.py"]
    assert Process(submit, cwd=tmp_path, env=cluster.env).wait().check().lines == ["hello"]


def test_a_module_that_does_not_compile_fails_the_install(sdist, tmp_path, capfd):
    compiler = tmp_path / "cc"
    compiler.write_text('#!/bin/sh\ncase "$*" in *rings.c*) exit 1 ;; esac\nfor word; do\n'
                        '  [ "$last" = -o ] && : > "$word"\n  last=$word\ndone\n')  # fmt: skip
    compiler.chmod(0o755)
    with pytest.raises(subprocess.CalledProcessError):
        install(sdist, tmp_path, CC=str(compiler))
    assert "cannot compile tagwire._native.rings;" in capfd.readouterr().err


def completions(wheel, source):
    """What Jedi, which many editors use, offers, and whether each is a function without documentation."""
    return json.loads(run(sys.executable, "-c", COMPLETE, wheel.parent, source))


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        (NATIVE + "tagwire.world().", "send recv allreduce"),
        (NATIVE + "tagwire.world().split(1).", "send recv allreduce"),
        (NATIVE + "tagwire.world().isend(1, 0).", "wait test cancel"),
        (MPI + "MPI.COMM_WORLD.", "Send Recv Gatherv Iallreduce bcast"),
        (MPI + "MPI.COMM_WORLD.Dup().", "Send Gatherv Create_cart"),
        (MPI + "MPI.COMM_WORLD.Split().", "Send Gatherv Create_cart"),
        (MPI + "MPI.COMM_WORLD.Isend(b'', 0).", "Wait Test Waitall"),
        (MPI + "MPI.COMM_WORLD.Get_group().", "Incl Translate_ranks"),
        (MPI + "MPI.DOUBLE.Create_vector(1, 1, 1).", "Commit Get_size"),
        (MPI + "MPI.Status().", "Get_source Get_count"),
        ("from tagwire_broker import Client\nClient().", "submit wait why"),
    ],
    ids=lambda text: text.rpartition("\n")[2],
)
def test_methods_complete_and_each_has_documentation(wheel, source, wanted):
    offered = completions(wheel, source)
    assert set(wanted.split()) <= offered.keys()
    assert [name for name, is_undocumented in offered.items() if is_undocumented] == []


def test_the_fields_of_job_options_complete(wheel):
    assert {"timeout", "on_failure"} <= completions(
        wheel, "from tagwire_broker import JobOptions\nJobOptions()."
    ).keys()
