import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwire_common.files import names
from tagwire_common.files.saving import save
from tagwire_common.programs import program_length
from tagwire_common.protocol.files import Entry, StoredFile

PATHS = st.lists(st.sampled_from([b"a", b"a.x", b"a@w0", b"a@w1.x", b"_parent"]), min_size=1, max_size=3).map(b"/".join)
FILES = st.builds(
    lambda name, digit, worker: StoredFile(Entry(name, 1, digit * 64), f"w{worker % 2}", worker),
    PATHS,
    st.sampled_from("01"),
    st.integers(0, 3),
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(FILES, max_size=12), st.integers(0, 3), st.sampled_from([None, "a", "a/a.x"]))
def test_every_distinct_file_gets_a_name_of_its_own_inside_the_folder(files, rank, directory):
    named = names.assign(files, rank, directory)
    versions = sorted((file.entry.name, file.entry.sha256) for file in named.values())
    assert versions == sorted({(file.entry.name, file.entry.sha256) for file in files})
    assert all(names.is_inside(name) and not named.keys() & set(names.parents(name)) for name in named)


@pytest.mark.parametrize("name", [b"../up", b"/absolute", b"a/../../up", b"a//b", b".", b"nul\0"])
def test_neither_a_name_nor_a_links_target_leads_outside(tmp_path, name):
    entries = {name: Entry(name, 1, "0" * 64), b"link": Entry(b"link", 0, "0" * 64, link=name + b"/..")}
    outcomes = list(save(None, entries, tmp_path / "inside"))
    assert [each.problem for each in outcomes] == ["its name leads out of the folder"] * 2
    assert [path for path in tmp_path.rglob("*") if path.name != "inside"] == []


@pytest.mark.parametrize(
    "line",
    [
        "main.py | a.py -x",
        "-m package.train | config.py",
        "-m mpi4py.futures main.py | 3",
        "-m mpi4py -m package | 3",
        "python3.12 -u -X dev main.py | --rate=1",
        "env A=1 bash -e run.sh | x",
        "sh -c text | x",
        "solver | -m 3",
        "python |",
    ],
)
def test_where_a_programs_arguments_begin(line):
    program, arguments = (part.split() for part in line.split("|"))
    assert program_length(program + arguments) == len(program)
