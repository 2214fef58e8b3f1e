"""On a free-threaded Python, tagwire is only a client. `.ci/pythons` runs these on one."""

import sys
import sysconfig

import pytest

from support.processes import Process, tagwire

pytestmark = pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")


@pytest.mark.parametrize("gil", [None, "0", "1"])
@pytest.mark.parametrize("command", ["run -n 2 -m this", "worker", "up"])
def test_what_would_start_ranks_says_why_it_cannot(command, gil):
    [line] = tagwire(*command.split(), env={"PYTHON_GIL": gil}).check(125).stderr.splitlines()
    assert "free-threaded" in line


def test_the_engine_cannot_be_loaded():
    result = Process([sys.executable, "-c", "import tagwire; tagwire.world()"]).wait().check(1)
    assert result.stderr.splitlines()[-1].startswith("tagwire.")


def test_a_job_can_still_be_submitted(make_cluster, tmp_path):
    cluster = make_cluster(workers=0)
    (tmp_path / "program.py").touch()
    [job] = tagwire("submit", "--detach", "-n", 2, "program.py", cwd=tmp_path, env=cluster.env, check=True).lines
    assert tagwire("status", "--json", job, env=cluster.env, check=True).json()["state"] == "queued"
