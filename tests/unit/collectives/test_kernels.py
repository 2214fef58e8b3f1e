"""The reduction kernels against NumPy, for both kinds of processor."""

import itertools
import platform
import re
import subprocess

import numpy as np
import pytest

from tagwire._native import arithmetic
from tagwire._native.buffers import buffer_of

INTEGERS = [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)]
REALS = ["f2", "f4", "f8", "f16"]
LOGICAL = {"LAND": np.logical_and, "LOR": np.logical_or, "LXOR": np.logical_xor}
ARITHMETIC = {"SUM": np.add, "PROD": np.multiply}
ORDERING = {"MIN": np.minimum, "MAX": np.maximum}
BITWISE = {"BAND": np.bitwise_and, "BOR": np.bitwise_or, "BXOR": np.bitwise_xor}
UFUNCS = LOGICAL | ARITHMETIC | ORDERING | BITWISE
CASES = [
    *itertools.product(UFUNCS, INTEGERS),
    *itertools.product(ARITHMETIC | ORDERING, REALS),
    *itertools.product(ARITHMETIC, ["c8", "c16", "c32"]),
    *itertools.product(LOGICAL, ["b1", "b2", "b4", "b8"]),
]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def operands(dtype, count=1027):
    random = np.random.default_rng(count)
    if dtype.kind in "iu":
        values = np.frombuffer(random.bytes(2 * count * dtype.itemsize), dtype) * (random.random(2 * count) < 0.7)
    elif dtype.kind == "c":  # Whole numbers, since NumPy may fuse a product's steps.
        values = random.integers(-99, 99, 2 * count) + 1j * random.integers(-99, 99, 2 * count)
    else:
        special = random.choice([np.nan, -np.nan, np.inf, -np.inf, 1e-7, 6e4], 2 * count)
        values = np.where(random.random(2 * count) < 0.3, special, random.normal(size=2 * count))
    return values.astype(dtype).reshape(2, count)


def combined(operation, item, left, right):
    """The same bits must come from either processor, at any alignment, in place or not, and through gaps."""
    results = set()
    for use_avx2, offset, target in itertools.product((False, True), (0, 1), range(3)):
        kernel = arithmetic.kernel(operation, item, use_avx2)
        rooms = [np.full(left.nbytes + offset, 0xEE, "u1")[offset:] for _ in range(3)]
        if offset and not target:
            rooms[0], rooms[1] = (np.empty((left.nbytes, 2), "u1")[:, 0] for _ in "ab")
        rooms[0][:], rooms[1][:] = left.view("u1"), right.view("u1")
        kernel.combine(*(buffer_of(room, True) for room in (rooms[0], rooms[1], rooms[target])))
        results.add(rooms[target].tobytes())
    [result] = results
    return np.frombuffer(result, left.dtype)


@pytest.mark.parametrize(("operation", "item"), CASES)
def test_every_operation_on_every_type(operation, item):
    left, right = operands(np.dtype(item.replace("b", "i")))
    np.testing.assert_array_equal(combined(operation, item, left, right), UFUNCS[operation](left, right))


@pytest.mark.parametrize("operation", ARITHMETIC | ORDERING)
def test_every_half_is_rounded_to_the_nearest(operation):
    left = np.arange(1 << 16, dtype="u2")
    for right in (np.random.default_rng(1).permutation(left), left + 1, left * 0 + 0x3C01):
        halves = left.view("f2"), right.view("f2")
        np.testing.assert_array_equal(combined(operation, "f2", *halves), UFUNCS[operation](*halves))
        exact = UFUNCS[operation](*((each.astype("u4") << 16).view("f4") for each in (left, right))).astype("f8")
        got = (combined(operation, "E2", left, right).astype("u4") << 16).view("f4")
        last_digit = np.ldexp(1.0, np.maximum(np.frexp(exact)[1] - 8, -133))
        np.testing.assert_array_equal(got, (np.rint(exact / last_digit) * last_digit).astype("f4"))


@pytest.mark.parametrize("operation", ["MINLOC", "MAXLOC"])
@pytest.mark.parametrize(
    "item", ["i2_i4", "i4_i4", "i8_i4", "f4_i4", "f8_i4", "f16_i4", "f8_f8", "u8_i8", "f2_u1", "i1_u2", "u4_f4"]
)
def test_the_lowest_index_wins_a_tie(operation, item):
    pair = np.dtype(list(zip(("value", "index"), item.split("_"), strict=True)))
    left, right = np.zeros((2, 1027), pair)
    for seed, (array, field) in enumerate(itertools.product((left, right), pair.names)):
        array[field] = np.random.default_rng(seed).integers(-2, 3, len(array))
    better = np.less if operation == "MINLOC" else np.greater
    wins = better(left["value"], right["value"]) | (left["value"] == right["value"]) & (left["index"] < right["index"])
    assert (combined(operation, item, left, right) == np.where(wins, left, right)).all()


@pytest.mark.parametrize(("operation", "item"), [("MIN", "c8"), ("BAND", "f8"), ("SUM", "b1"), ("MINLOC", "c8_i4")])
def test_what_mpi_does_not_define_has_no_kernel(operation, item):
    assert arithmetic.kernel(operation, item) is None


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it looks for x86's vector registers")
def test_the_compiler_has_vectorised_all_but_long_double():
    listing = subprocess.run(["objdump", "-d", arithmetic.__file__], capture_output=True, text=True, check=True).stdout
    loops = dict(re.findall(r"^\w+ <(\w+)_avx2>:\n((?:.+\n)+)", listing, re.MULTILINE))
    assert len(loops) > 70
    assert [name for name, code in loops.items() if "%ymm" not in code and not re.search("f16|c32", name)] == []
    assert not re.search(r"\bvfn?m(add|sub)", listing)
