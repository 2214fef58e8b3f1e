"""Each example against a serial answer that is worked out in another way."""

import json
import sysconfig
import unicodedata
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from support.paths import ROOT

EXAMPLES = ROOT / "examples"
TEXT = "The café's naïve owner\nsaid: THE end, the END.\n"
WORDS = {"the": 3, "end": 2, "café": 1, "s": 1, "naïve": 1, "owner": 1, "said": 1}


def count_words(run_job, ranks, *args, **options):
    return json.loads(run_job(EXAMPLES / "word_count.py", ranks, args=[*map(str, args), "--json"], **options).stdout)


@cache
def serial_count(folder):
    class Separators(dict):
        def __missing__(self, code):
            is_mark = code < 0x10000 and unicodedata.category(chr(code)).startswith("M")
            self[code] = code if chr(code).isalnum() or chr(code) == "_" or is_mark else " "
            return self[code]

    counts, separators = Counter(), Separators()
    legacy = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
    for path in folder.rglob("*.py"):
        text = path.read_bytes().decode(errors="surrogateescape")
        if not text.isascii():
            text = unicodedata.normalize("NFC", text.translate(legacy).lower())
        counts.update(text.lower().translate(separators).split())
    for word in [word for word in counts if not word.isascii()]:
        count = counts.pop(word)
        while word and unicodedata.category(word[0]).startswith("M"):
            word = word[1:]
        counts[word] += count
    del counts[""]
    return dict(counts)


@pytest.fixture(scope="module")
def standard_library(tmp_path_factory):
    """Links to its Python files, without whatever is installed beside them."""
    source, folder = Path(sysconfig.get_path("stdlib")), tmp_path_factory.mktemp("stdlib")
    for top in source.iterdir():
        if top.name not in ("site-packages", "dist-packages"):
            for path in top.rglob("*.py") if top.is_dir() else [top]:
                (folder / "-".join(path.relative_to(source).parts)).symlink_to(path)
    return folder


def test_word_count_of_the_standard_library(run_job, transport, standard_library):
    counts = count_words(run_job, 4, standard_library, "--glob", "*.py", transport=transport, timeout=110)
    assert counts["import"] > 1000
    assert counts == serial_count(standard_library)


def test_word_count_reads_text_as_people_save_it(run_job, tmp_path):
    encodings = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
    (tmp_path / "deep").mkdir()
    for encoding in encodings:
        (tmp_path / "deep" / encoding).write_text(TEXT, encoding, newline="\r\n")
    (tmp_path / "decomposed").write_text(unicodedata.normalize("NFD", TEXT), "utf-8", newline="\r")
    (tmp_path / "empty").touch()
    (tmp_path / "binary").write_bytes(b"\x7fELF\0\0 words inside")
    (tmp_path / "dangling").symlink_to("nowhere")
    assert count_words(run_job, 3, tmp_path) == {word: 6 * count for word, count in WORDS.items()}


def test_word_count_lists_the_commonest_words(run_job, tmp_path):
    (tmp_path / "only.txt").write_text(TEXT + "हिन्दी", "utf-8")
    lines = run_job(EXAMPLES / "word_count.py", 3, args=[str(tmp_path), "--top", "2"]).lines
    assert [line.strip() for line in lines] == ["11 words, 8 distinct, in 1 files, on 3 ranks", "3 the", "2 end"]


def test_word_count_names_a_missing_folder(run_job, tmp_path):
    result = run_job(EXAMPLES / "word_count.py", 2, args=[str(tmp_path / "absent")], check=False)
    assert result.status == 1 and "absent does not exist" in result.stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_pi(run_job, ranks):
    [line] = run_job(EXAMPLES / "pi_mpi4py.py", ranks).lines
    assert line == f"pi is about {np.pi:.10f}, says tagwire on {ranks} ranks"


@pytest.mark.parametrize(("ranks", "size"), [(1, 12), (4, 37), (4, 5)])
def test_heat(run_job, transport, tmp_path, ranks, size):
    args = ["--size", str(size), "--steps", "60", "--output", str(tmp_path / "plate.npy")]
    result = run_job(EXAMPLES / "heat.py", ranks, args=args, transport=transport)
    plate = np.zeros((size + 2, size + 2))
    plate[0] = 100
    for _ in range(60):
        neighbours = sum(np.roll(plate, shift, axis) for shift in (-1, 1) for axis in (0, 1))
        plate[1:-1, 1:-1] = 0.2 * (plate + neighbours)[1:-1, 1:-1]
    np.testing.assert_allclose(np.load(tmp_path / "plate.npy"), plate[1:-1, 1:-1], rtol=1e-10)
    assert f"mean temperature {plate[1:-1, 1:-1].mean():.6f}" in result.stdout


@pytest.mark.parametrize(("ranks", "tasks"), [(1, 5), (4, 2), (4, 100)])
def test_task_farm(run_job, transport, ranks, tasks):
    composite = {multiple for n in range(2, 142) for multiple in range(n * n, 20_000, n)}
    args = ["--limit", "20000", "--tasks", str(tasks)]
    result = run_job(EXAMPLES / "task_farm.py", ranks, args=args, transport=transport)
    assert result.lines == [f"{len(set(range(2, 20_000)) - composite)} primes below 20000"]


@pytest.mark.parametrize("killed", [0, 2, 3])
def test_resilient_farm(run_job, transport, killed):
    @cache
    def steps(n):
        return 1 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    start = max(range(1, 5000), key=steps)
    args = ["--limit", "5000", "--kill", str(killed)]
    result = run_job(EXAMPLES / "resilient_farm.py", 4, "--on-failure", "continue", args=args, transport=transport)
    assert f"starts at {start} and has {steps(start)} numbers" in result.stdout
    assert f"{4 - killed} of 4 ranks survived" in result.stdout


@pytest.mark.parametrize(
    "numbers",
    [np.random.default_rng(0).normal(size=300_000), np.arange(50_000) % 3, np.array([2.0, np.nan, 1.0]), np.zeros(0)],
    ids=["random", "repeated", "few", "none"],
)
def test_sample_sort(run_job, transport, tmp_path, numbers):
    np.save(tmp_path / "in.npy", numbers)
    args = ["--input", str(tmp_path / "in.npy"), "--output", str(tmp_path / "out.npy")]
    run_job(EXAMPLES / "sample_sort.py", 4, args=args, transport=transport)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), np.sort(numbers), strict=True)


def test_sample_sort_shares_skewed_numbers_evenly(run_job):
    summary = run_job(EXAMPLES / "sample_sort.py", 4, args=["--count", "100001"]).stdout
    lengths = json.loads(summary[summary.index("[") :])
    assert sum(lengths) == 100_001 and max(lengths) < 27_000


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_a_check_finds_nothing_in_an_example(run_job, tmp_path, name):
    arguments = {"word_count": [EXAMPLES], "checkpoints": ["--batches", "8"], "shared_file": ["t.npy"]}.get(name, [])
    assert "Mistake" not in run_job(EXAMPLES / f"{name}.py", 4, "--check", args=arguments, cwd=tmp_path).stderr
