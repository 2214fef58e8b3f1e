"""Runs one fuzzer under atheris, which you install yourself.

    cd tests && python -m simulation.fuzz TARGET [CORPUS] [-max_total_time=600] [other flags of libFuzzer]

It writes what it finds to fuzz/findings/, where test_findings.py replays it from then on.
"""

import inspect
import sys
from pathlib import Path

import atheris

from simulation.interpreted import use_sources

use_sources()  # atheris sees no branches in compiled modules.
with atheris.instrument_imports(include=["tagwire_worker", "tagwire_broker"]):
    from simulation.fuzz.targets import TARGETS

# Its import hook would take the place of the one that loads the engine's sources.
for module in [
    each for name, each in sys.modules.items() if name.startswith(("tagwire._engine.", "tagwire._transport."))
]:
    for kind in vars(module).values():
        if inspect.isclass(kind) and kind.__module__ == module.__name__:
            for method in filter(inspect.isfunction, vars(kind).values()):
                atheris.instrument_func(method)

if sys.argv[1:2] == [] or sys.argv[1] not in TARGETS:
    sys.exit(f"{__doc__}\nTARGET is one of: {', '.join(TARGETS)}")
name = sys.argv.pop(1)
findings = Path(__file__).with_name("findings")
findings.mkdir(exist_ok=True)
defaults = [f"-artifact_prefix={findings}/{name}-", "-max_len=512", "-len_control=0", "-timeout=20"]
# A receive asks for as much memory as a message claims to need, and fails cleanly if there is not that much.
atheris.Setup([sys.argv[0], *defaults, "-malloc_limit_mb=100000000", *sys.argv[1:]], TARGETS[name])
atheris.Fuzz()
