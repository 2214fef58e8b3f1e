"""Replays what the fuzzers have found, on the compiled engine. This needs no atheris."""

import random
from pathlib import Path

import pytest

from simulation.fuzz.targets import TARGETS


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("findings").glob("*")), ids=lambda path: path.name)
def test_a_finding_stays_mended(path):
    TARGETS[path.name.partition("-")[0]](path.read_bytes())


@pytest.mark.parametrize("name", TARGETS)
def test_seeded_noise(name):
    for seed in range(200):
        TARGETS[name](random.Random(seed).randbytes(seed * 2))
