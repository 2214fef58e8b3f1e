"""The public names of the real mpi4py, and ours."""

import json
import os
import subprocess
import sys
from pathlib import Path

from conformance import oracle

SURFACE = Path(__file__).with_name("surface.py")


def _surface(*command):
    environment = os.environ | oracle.ENVIRONMENT
    return json.loads(subprocess.run([*command, SURFACE], env=environment, check=True, stdout=subprocess.PIPE).stdout)


def theirs():
    return _surface(oracle.home() / "bin/python")


def ours():
    return _surface(Path(sys.executable).with_name("tagwire"), "run", "-n", "1")
