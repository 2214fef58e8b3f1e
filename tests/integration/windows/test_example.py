"""examples/shared_table.py against trial division."""

import math

import pytest

from support.paths import ROOT

EXAMPLE = ROOT / "examples/shared_table.py"


def serial_answer(limit):
    primes = {n for n in range(2, limit) if all(n % factor for factor in range(2, math.isqrt(n) + 1))}
    evens = range(4, limit + 1, 2)
    term, number = max((next(p for p in range(n) if p in primes and n - p in primes), n) for n in evens)
    return f"{len(evens)} even numbers are sums of two primes; the hardest is {number} = {term} + {number - term}"


@pytest.mark.parametrize(
    ("ranks", "route", "limit", "block"),
    [(1, "auto", 1001, 7), (7, "auto", 4, 1), (4, "auto", 20_000, 90), (3, "zmq", 20_000, 90), (5, "mixed", 9999, 40)],
)
def test_every_number_is_checked_once(run_job, ranks, route, limit, block):
    result = run_job(EXAMPLE, ranks, args=["--limit", limit, "--block", block], transport=route)
    assert result.lines == [serial_answer(limit)]


def test_a_limit_that_leaves_nothing_to_check_is_refused(run_job):
    result = run_job(EXAMPLE, 1, args=["--limit", 3], check=False)
    assert result.status != 0
    assert "--limit must be at least 4" in result.stderr
