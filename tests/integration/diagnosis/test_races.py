"""A healthy job under a diagnosis that never rests, so that snapshots fall in the middle of everything."""

import sys
from pathlib import Path

import pytest

from support.jobs import TRANSPORT_FLAGS
from support.processes import Process

RESTLESS = Path(__file__).with_name("restless.py")
RELENTLESS_LAUNCHER = """
from tagwire_broker import diagnosis
from tagwire_broker.core import job_monitor
from tagwire_cli.main import main

def counted(*arguments, diagnose=diagnosis.diagnose, **options):
    report = diagnose(*arguments, **options)
    print(report.verdict, flush=True)
    return report

job_monitor.ROUND_SECONDS = job_monitor._CONFIRMING_SECONDS = 0.001
job_monitor._REST_FACTOR = 0
diagnosis.diagnose, diagnosis.worth_inspecting = counted, lambda *_: True
main()
"""


@pytest.mark.parametrize(("seed", "transport"), list(enumerate(TRANSPORT_FLAGS)))
def test_no_false_alarm(seed, transport):
    flags = ["-n", 4, "--receive-budget", "1MiB", *TRANSPORT_FLAGS[transport]]
    with Process([sys.executable, "-c", RELENTLESS_LAUNCHER, "run", *flags, RESTLESS, seed, 150]) as process:
        verdicts = process.wait(100).check().lines
    assert verdicts.count("waiting") > 20
