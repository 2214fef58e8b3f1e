import os
import sys
import threading

from tagwire_worker.folders.environments import Environments
from tagwire_worker.folders.requirements import Requirements


def test_only_an_old_environment_that_no_job_uses_is_deleted(tmp_path):
    environments = Environments(tmp_path / "environments")

    def built(name):
        (tmp_path / name).write_text(f"# {name}")
        requirements = Requirements(name, tmp_path, tmp_path)
        return environments.built(sys.executable, requirements, os.environ | {"UV_OFFLINE": "1"}, threading.Event())

    with built("old") as old, built("recent") as recent:
        pass
    with built("in use") as in_use:
        for python in (old, in_use):
            os.utime(python.replace("bin/python", ".tagwire-ready"), (0, 0))
        environments.prune()
    assert [os.path.exists(python) for python in (old, recent, in_use)] == [False, True, True]
