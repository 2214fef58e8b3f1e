"""external32 against the standard's own definition, since Open MPI and MPICH each depart from it somewhere."""

import random
import struct
from fractions import Fraction

import numpy as np
import pytest

import tagwire.mpi

tagwire.mpi.rc.initialize = False  # Datatypes need no job, and pytest's process should not become a rank.

from tagwire._datatypes import external  # noqa: E402
from tagwire.mpi import MPI  # noqa: E402
from tagwire.mpi.util.dtlib import from_numpy_dtype, to_numpy_dtype  # noqa: E402

Datatype = MPI.Datatype

# The standard's sizes, as codes of `struct`. "g" stands for binary128.
FORMATS = {
    "B": "PACKED BYTE UNSIGNED_CHAR UINT8_T",
    "b": "SIGNED_CHAR INT8_T INTEGER1",
    "c": "CHAR CHARACTER",
    "?": "C_BOOL CXX_BOOL LOGICAL1",
    "H": "WCHAR UNSIGNED_SHORT UINT16_T",
    "h": "SHORT INT16_T INTEGER2 LOGICAL2",
    "I": "UNSIGNED UNSIGNED_LONG UINT32_T",
    "i": "INT LONG INT32_T INTEGER INTEGER4 LOGICAL LOGICAL4",
    "Q": "UNSIGNED_LONG_LONG UINT64_T",
    "q": "LONG_LONG INT64_T AINT COUNT OFFSET INTEGER8 LOGICAL8",
    "e": "FLOAT16_T REAL2",
    "f": "FLOAT REAL REAL4",
    "d": "DOUBLE DOUBLE_PRECISION REAL8",
    "g": "LONG_DOUBLE REAL16",
    "ff": "C_COMPLEX CXX_FLOAT_COMPLEX COMPLEX COMPLEX8",
    "dd": "C_DOUBLE_COMPLEX CXX_DOUBLE_COMPLEX DOUBLE_COMPLEX COMPLEX16",
    "gg": "C_LONG_DOUBLE_COMPLEX CXX_LONG_DOUBLE_COMPLEX COMPLEX32",
    "hi": "SHORT_INT",
    "ii": "INT_INT LONG_INT",
    "fi": "FLOAT_INT",
    "di": "DOUBLE_INT",
    "gi": "LONG_DOUBLE_INT",
}
TYPES = {name: (getattr(MPI, name), codes) for codes, names in FORMATS.items() for name in names.split()}
for digits, code in {2: "b", 3: "h", 4: "h", 5: "i", 9: "i", 10: "q", 18: "q"}.items():
    TYPES[f"f90_integer_{digits}"] = Datatype.Create_f90_integer(digits), code
for kind, code in {(6, 37): "f", (7, 1): "d", (1, 38): "d", (15, 307): "d", (16, 1): "g", (1, 308): "g"}.items():
    TYPES[f"f90_real_{kind}"] = Datatype.Create_f90_real(*kind), code
    TYPES[f"f90_complex_{kind}"] = Datatype.Create_f90_complex(*kind), 2 * code

x87_only = pytest.mark.skipif(np.finfo(np.longdouble).nmant != 63, reason="needs the x87's long double")


def binary128(number):
    """Of a finite number that it holds exactly."""
    size = abs(Fraction(*number.as_integer_ratio()))
    power = max(size.numerator.bit_length() - size.denominator.bit_length(), -16382) if size else -16382
    # A normal number's leading bit adds the last 1 to the exponent.
    bits = ((power + 16382) << 112) + int(size / Fraction(2) ** (power - 112))
    return (int(np.signbit(number)) << 127 | bits).to_bytes(16)


def encoded(codes, numbers):
    pairs = zip(codes, numbers, strict=True)
    return b"".join(binary128(float(x)) if code == "g" else struct.pack(f">{code}", x) for code, x in pairs)


def packed(datatype, values):
    room = bytearray(datatype.Pack_external_size("external32", values.nbytes // datatype.extent))
    assert datatype.Pack_external("external32", values, room, 0) == len(room)
    return bytes(room)


def unpacked(datatype, data, like):
    values = np.zeros_like(like)
    assert datatype.Unpack_external("external32", b"..." + data + b"...", 3, values) == 3 + len(data)
    return values


def test_the_table_has_every_predefined_type():
    assert {each.name for each in vars(MPI).values() if isinstance(each, Datatype) and each} == {
        "MPI_BFLOAT16_T",
        *(datatype.name for datatype, _ in TYPES.values() if datatype.is_named),
    }


def test_bfloat16_is_the_first_half_of_a_float():
    values = (np.array([-2.75, 1024], "f").view("I") >> 16).astype("H")
    expected = struct.pack(">f", -2.75)[:2] + struct.pack(">f", 1024)[:2]
    assert packed(MPI.BFLOAT16_T, values) == expected
    assert (unpacked(MPI.BFLOAT16_T, expected, values) == values).all()


@pytest.mark.parametrize("name", TYPES)
def test_a_predefined_type_has_the_standards_form(name):
    datatype, codes = TYPES[name]
    samples = {"c": [b"a", b"\xe9"], "?": [True, False], **dict.fromkeys("efdg", (-2.75, 1024.0))}
    for code in "bhiq":
        top = 1 << 8 * struct.calcsize(f">{code}")
        samples[code], samples[code.upper()] = [-top // 2, top // 2 - 1], [1, top - 1]
    items = [tuple(samples[code][(item + part) % 2] for part, code in enumerate(codes)) for item in range(3)]
    dtype = to_numpy_dtype(datatype)
    native = {"V": lambda *pair: pair, "c": complex, "U": chr}.get(dtype.kind, lambda value: value)
    values, expected = np.array([native(*item) for item in items], dtype), b"".join(encoded(codes, x) for x in items)
    assert packed(datatype, values) == expected
    assert (unpacked(datatype, expected, values) == values).all()


def test_a_derived_type_is_its_values_in_order_without_padding():
    inner = np.dtype([("flag", "?"), ("long", "l", 2), ("text", "U2"), ("wide", "g")], align=True)
    record = np.dtype([("short", "h"), ("inner", inner, 2), ("size", "L")], align=True)
    rows = [(n, [(True, (-n, n), "é€", n / 4), (False, (7, -7), "ab", -n)], 2**32 - n) for n in range(1, 7)]
    values, outer_two = np.array(rows, record), from_numpy_dtype(record).Create_vector(2, 1, 2).Commit()
    chosen = [0, 2, 3, 5]
    expected = b"".join(
        encoded("h" + "?iiHHg" * 2 + "I", [n, 1, -n, n, 0xE9, 0x20AC, n / 4, 0, 7, -7, 97, 98, -n, 2**32 - n])
        for n in np.add(chosen, 1).tolist()
    )
    assert packed(outer_two, values) == expected
    back = unpacked(outer_two, expected, values)
    assert (back[chosen] == values[chosen]).all()
    assert (back[[1, 4]] == np.zeros(2, record)).all()


def test_nothing_packs_to_nothing():
    assert packed(MPI.LONG, np.zeros(0, "l")) == b""
    assert MPI.LONG.Create_contiguous(0).Commit().Pack_external("external32", b"12345678", bytearray(4), 4) == 4


@pytest.mark.parametrize(
    ("datatype", "values", "named"),
    [
        (MPI.LONG, np.array([1, 2**31], "l"), "2147483648"),
        (MPI.LONG, np.array([1, -(2**31) - 1], "l"), "-2147483649"),
        (MPI.UNSIGNED_LONG, np.array([1, 2**32], "L"), "4294967296"),
        (MPI.UNSIGNED_LONG, np.array([1, 2**64 - 1], "L"), str(2**64 - 1)),
        (MPI.WCHAR, np.array(["a", "\U0001f600"]), "U.1F600"),
        (MPI.LONG_INT, np.array([(1, 2), (2**40, 3)], to_numpy_dtype(MPI.LONG_INT)), str(2**40)),
    ],
)
def test_a_value_that_does_not_fit_raises_and_nothing_is_written(datatype, values, named):
    room = bytearray(32)
    with pytest.raises(MPI.Exception, match=f"{named} does not fit") as raised:
        datatype.Pack_external("external32", values, room, 0)
    assert (raised.value.Get_error_class(), room) == (MPI.ERR_CONVERSION, bytes(32))


def test_room_is_measured_in_external_sizes():
    for call in (
        lambda: MPI.LONG.Pack_external("external32", np.zeros(2, "l"), bytearray(8), 1),
        lambda: MPI.LONG.Unpack_external("external32", bytes(7), 0, np.zeros(2, "l")),
    ):
        with pytest.raises(MPI.Exception, match="8 bytes at") as raised:
            call()
        assert raised.value.Get_error_class() == MPI.ERR_TRUNCATE


def test_any_byte_but_zero_is_true():
    assert unpacked(MPI.C_BOOL, b"\0\1\x80", np.zeros(3, "?")).tobytes() == b"\0\1\1"


def test_long_doubles_keep_every_bit():
    rng, limits = random.Random(0), np.finfo("g")
    numbers = [np.ldexp(np.longdouble(rng.getrandbits(64)), rng.randint(-16500, 16300)) for _ in range(500)]
    numbers += [0, limits.max, limits.smallest_normal, limits.smallest_subnormal, limits.smallest_normal / 2]
    values = np.array(numbers, "g")
    values = np.concatenate([values, -values])
    expected = b"".join(map(binary128, values))
    assert packed(MPI.LONG_DOUBLE, values) == expected
    assert b"".join(map(binary128, unpacked(MPI.LONG_DOUBLE, expected, values))) == expected


def test_infinities_and_nans_stay_what_they_are():
    values = np.array([np.inf, -np.inf, np.nan], "g")
    data = packed(MPI.LONG_DOUBLE, values)
    assert data == b"".join(bytes.fromhex(top).ljust(16, b"\0") for top in ("7fff", "ffff", "7fff80"))
    barely_nan = (0x7FFF << 112 | 1).to_bytes(16)
    back = unpacked(MPI.LONG_DOUBLE, data + barely_nan + b"\xff" * 16, np.zeros(5, "g"))
    np.testing.assert_array_equal(back, [np.inf, -np.inf, np.nan, np.nan, np.nan])


@x87_only
def test_binary128_is_rounded_to_the_nearest_long_double():
    half = 1 << 48
    for exponent in (0, 1, 16383, 32765):
        for kept in (0, 1, 2, 2**63 - 2, 2**63 - 1):
            for dropped in (0, 1, half - 1, half, half + 1, 2 * half - 1):
                fraction = kept << 49 | dropped
                (got,) = unpacked(MPI.LONG_DOUBLE, (exponent << 112 | fraction).to_bytes(16), np.zeros(1, "g"))
                units = round(Fraction(bool(exponent) << 112 | fraction, 2 * half))
                assert Fraction(*got.as_integer_ratio()) == units * Fraction(2) ** (max(exponent, 1) - 16383 - 63)
    with pytest.raises(MPI.Exception, match="too large"):
        unpacked(MPI.LONG_DOUBLE, ((0x7FFF << 112) - 1).to_bytes(16), np.zeros(1, "g"))


@x87_only
def test_the_x87s_padding_and_odd_encodings_are_read_as_it_reads_them():
    padding = 0xABCDEF << 16
    one, pseudo_subnormal, unnormal = (1 << 63, padding | 16383), (1 << 63, padding), (1 << 62, 16383)
    values = np.array([one, pseudo_subnormal, unnormal], "u8").view("g")
    data = packed(MPI.LONG_DOUBLE, values)
    assert data[:32] == binary128(1.0) + binary128(np.finfo("g").smallest_normal)
    assert np.isnan(unpacked(MPI.LONG_DOUBLE, data, values)[2])


def test_a_long_double_that_is_binary128_already_is_only_reversed(monkeypatch):
    monkeypatch.setattr(external, "long_double_is_quad", lambda: True)
    quads = [random.Random(seed).randbytes(16) for seed in range(4)]
    values = np.frombuffer(b"".join(quad[::-1] for quad in quads), "B")
    assert packed(MPI.C_LONG_DOUBLE_COMPLEX, values) == b"".join(quads)
    assert (unpacked(MPI.C_LONG_DOUBLE_COMPLEX, b"".join(quads), values) == values).all()
