import io
import itertools
import os
import subprocess
import tarfile

import pytest

from tagwire_broker import Bundle, JobSpec, Project, Rejected
from tagwire_broker.api.limits import MAX_BUNDLE_BYTES
from tagwire_broker.client.bundle import selection


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my projèct"
    folder.mkdir()
    monkeypatch.chdir(folder)

    def write(*names, **texts):
        for name, text in (dict.fromkeys(names, "") | texts).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return folder

    return write


def test_modules_and_packages_beside_the_program_go_with_it(project):
    shipped = ["helper.py", "pkg/__init__.py", "pkg/table.csv", "space/deep/mod.py", "second/mod.py"]
    project(*shipped, "notes.txt", "pkg/__pycache__/a.pyc", "space/big.bin", "unrelated/tool.py", ".hidden/x.py")
    project("venv/pyvenv.cfg", "venv/lib/x.py", "pkg/env/conda-meta/history")
    project(**{"main.py": "import space.deep.mod, venv", "space/deep/mod.py": "from second import mod"})
    assert Bundle.of_program("main.py").names == sorted(["main.py", *shipped])


@pytest.mark.parametrize("repository", [True, False])
def test_what_git_ignores_is_left_out_unless_it_is_named(project, repository):
    project("main.py", "local.py", "pkg/__init__.py", "pkg/run.log", "data/a.csv", "data/b.log", "out/c.log", "d.log")
    folder = project(**{".gitignore": "local.py\r\n*.log\nout/\n"})
    if repository:
        subprocess.run(["git", "init", "-q"], check=True)
    bundle = Bundle.of_program("main.py", ["data", "out", "d.log"])
    assert bundle.names == ["d.log", "data/a.csv", "main.py", "out/c.log", "pkg/__init__.py"]
    assert list(bundle.left_out) == [folder / "data/b.log", folder / "local.py"]


def test_a_program_in_an_ignored_folder_keeps_its_modules(project):
    project("scratch/main.py", "scratch/helper.py", **{".gitignore": "scratch/"})
    subprocess.run(["git", "init", "-q"], check=True)
    assert Bundle.of_program("scratch/main.py").names == ["scratch/helper.py", "scratch/main.py"]


def test_relative_paths_keep_their_meaning_and_others_go_at_the_top(project):
    folder = project("src/main.py", "src/beside.txt", "data/é t.txt", "../outside.txt")
    include = ["data/é t.txt", "../outside.txt", "src/beside.txt"]
    relative, absolute = (Bundle.of_program(path, include) for path in ("src/main.py", folder / "src/main.py"))
    assert relative.names == ["data/é t.txt", "outside.txt", "src/beside.txt", relative.program]
    assert absolute.names == ["beside.txt", "data/é t.txt", absolute.program, "outside.txt"]


def test_links_become_files_and_loops_and_pipes_are_skipped(project):
    folder = project("main.py", "data/tool", **{"../real.txt": "contents"})
    (folder / "data/link").symlink_to("../../real.txt")
    (folder / "data/loop").symlink_to("..")
    (folder / "data/broken").symlink_to("absent")
    (folder / "data/tool").chmod(0o755)
    os.mkfifo(folder / "data/pipe")
    bundle = Bundle.of_program("main.py", ["data"])
    with tarfile.open(fileobj=io.BytesIO(bundle.read(0, bundle.nbytes))) as archive:
        assert {each.name: each.mode for each in archive} == {"data/link": 0o644, "data/tool": 0o755, "main.py": 0o644}
        assert archive.extractfile("data/link").read() == b"contents"


@pytest.mark.parametrize(("files", "words"), [(["file"], "20000 files|20000 paths"), ([], "20000 paths")])
def test_folders_that_all_link_to_each_other_are_refused_during_the_walk(project, files, words):
    folder = project("main.py", *(f"data/{n}/{name}" for n in range(11) for name in files))
    for here, there in itertools.permutations(range(11), 2):
        (folder / f"data/{here}").mkdir(parents=True, exist_ok=True)
        (folder / f"data/{here}/link{there}").symlink_to(f"../{there}")
    with pytest.raises(Rejected, match=words):
        Bundle.of_program("main.py", ["data"])


def test_the_same_files_give_the_same_hash(project):
    project("main.py")
    first = Bundle.of_program("main.py")
    os.utime("main.py", (1, 1))
    assert Bundle.of_program("main.py").sha256 == first.sha256 != Bundle.of_files({"main.py": b"x"}).sha256


def test_a_bundle_over_the_limit_names_its_largest_files(project):
    project("main.py", "data/huge.bin", "data/large.bin")
    os.truncate("data/huge.bin", MAX_BUNDLE_BYTES)
    os.truncate("data/large.bin", 5 << 20)
    with pytest.raises(Rejected, match=r"(?s)over the limit of 256 MiB.*256.0 MiB  data/huge.bin.*data/large.bin"):
        Bundle.of_program("main.py", ["data"])


@pytest.mark.parametrize("name", ["../up.py", "/etc/x", "a/../../b", "", "nul\0", "main.py/below"])
def test_no_name_leaves_the_folder(name):
    with pytest.raises(Rejected):
        Bundle.of_files({"main.py": b"", name: b""})


@pytest.mark.parametrize(
    ("program", "include", "words"),
    [
        ("absent.py", [], "absent.py: no such program"),
        ("data", [], "is a folder"),
        ("main.py", ["absent"], "cannot include absent"),
        ("main.py", ["../main.py"], "would both be main.py"),
    ],
)
def test_mistakes_are_named(project, program, include, words):
    project("main.py", "../main.py", "data/x")
    with pytest.raises(Rejected, match=words):
        Bundle.of_program(program, include)


def package(*command, include=(), **fields):
    return Project.find().package(JobSpec(ranks=1, command=list(command), **fields), include)


@pytest.mark.parametrize(
    "word",
    ["d/a b.csv", "./d/a b.csv", "--in=d/a b.csv", "data.path=d/a b.csv", "@d/a b.csv", "x,d/a b.csv", "d/*.csv", "d"],
)
def test_an_argument_brings_the_file_that_it_names(project, word):
    project("main.py", "d/a b.csv", "other.csv")
    spec, bundle = package("main.py", word, "", "-", "x" * 5000, "https://example.org/d")
    assert (bundle.names, bundle.left_out, spec.command[1]) == (["d/a b.csv", "main.py"], {}, word)


def test_a_shells_command_string_brings_its_programs_and_files(project):
    project("tools/a.py", "tools/helper.py", "a b.csv", "other.csv")
    assert package("sh", "-c", "python tools/a.py 'a b.csv'; true")[1].names == [
        "a b.csv",
        "tools/a.py",
        "tools/helper.py",
    ]


def test_what_arguments_cannot_bring_is_named_and_no_data_set_goes_in_part(project):
    project("main.py", "set/small", "set/huge", "fits", "../outside", "by_path", "ignored/a", "env/pyvenv.cfg")
    folder = project(**{".gitignore": "ignored/"})
    os.truncate("set/huge", MAX_BUNDLE_BYTES + 1)
    _, bundle = package("main.py", "set", "fits", "../outside", str(folder / "by_path"), "ignored/a", "env")
    assert bundle.names == ["fits", "main.py"]
    assert {os.path.relpath(path): why for path, why in bundle.left_out.items()} == {
        "set": selection.TOO_LARGE,
        "../outside": selection.OUTSIDE,
        "by_path": selection.ABSOLUTE,
        "ignored/a": selection.IGNORED,
        "env": selection.ENVIRONMENT,
    }


def test_nothing_that_is_shipped_is_said_to_be_left_out(project):
    project("main.py", "data/a", "data/b.log", "data/raw/x", "data/raw/y", "data/all/z")
    folder = project(**{".gitignore": "*.log\nraw/\nall/"})
    _, bundle = package("main.py", "data/b.log", include=["data", "data/b.log", "data/raw/x", "data/all"])
    assert list(bundle.left_out) == [folder / "data/raw/y"]


def test_folders_that_the_job_is_to_write_in_are_made(project):
    project("main.py", "plots/old.png", **{".gitignore": "plots/\nlogs/"})
    project("logs/old")
    _, bundle = package("main.py", "--plot=plots/new/a.png", "logs")
    with tarfile.open(fileobj=io.BytesIO(bundle.read(0, bundle.nbytes))) as archive:
        assert archive.getnames() == ["logs", "plots", "main.py"]


def test_of_the_root_a_program_elsewhere_takes_only_what_it_uses(project):
    shipped = ["config.py", "lab/__init__.py", "src/core/__init__.py", "src/core/table.csv", "src/space/mod.py"]
    project(*shipped, "setup.py", "unused/__init__.py", "json.py", "src/native/a.cpp", "src/core.egg-info/PKG-INFO")
    project(**{"scripts/run.py": "import json, lab  # setup", "lab/__init__.py": "from config import *"})
    _, bundle = package("scripts/run.py")
    assert (bundle.names, bundle.path) == (sorted([*shipped, "scripts/run.py"]), ["src", "."])


def test_defaults_come_from_pyproject_and_flags_count_for_more(project, monkeypatch):
    table = 'include = ["data"]\npath = ["lib"]\nrequirements = "needs.txt"\npython = "/opt/env"'
    folder = project("data/a", "lib/a.py", "needs.txt", "sub/main.py", "sub/other.txt")
    project(**{"pyproject.toml": f"\ufeff[tool.tagwire]\r\n{table}"})
    monkeypatch.chdir(folder / "sub")
    spec, bundle = package("main.py")
    assert (spec.command, spec.directory, spec.requirements, spec.python) == (
        ["main.py"],
        "sub",
        "needs.txt",
        "/opt/env",
    )
    assert (bundle.names, bundle.path[0]) == (["data/a", "lib/a.py", "needs.txt", "sub/main.py"], "lib")
    spec, _ = package("main.py", requirements="other.txt", python="")
    assert (spec.requirements, spec.python) == ("sub/other.txt", None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[tool.tagwire]\nrequirments = "a"', r"no key 'requirments' \(did you mean requirements"),
        ('[tool.tagwire]\ninclude = "data"', "include in .* must be a list"),
        ('[tool.tagwire]\ninclude = ["absent"]', "include in .* names absent"),
        ("[tool.tagwire]\npython = 3.12", "python in .* must be a path"),
        ("[tool]\ntagwire = 1", "must be a table"),
        ("[tool.tagwire\n", "line 1"),
    ],
)
def test_a_wrong_default_is_named(project, text, words):
    project("main.py", **{"pyproject.toml": text})
    with pytest.raises(Rejected, match=f"pyproject.toml.*{words}"):
        package("main.py")


def test_a_requirements_file_brings_what_it_refers_to(project):
    lines = "-r more/b.txt  # why\n-c \\\n pins.txt\n./w/a.whl[x] ; python_version > '3'\n"
    lines += "b @ file:w/b.whl\n-e ./part\nnumpy"
    shipped = ["pins.txt", "w/a.whl", "w/b.whl", "part/setup.py"]
    project(*shipped, "w/c.whl", "numpy/data", **{"a.txt": lines, "more/b.txt": "--requirement=../a.txt"})
    assert package("true", requirements="a.txt")[1].names == sorted([*shipped, "a.txt", "more/b.txt"])
    project("../far.txt", **{"a.txt": "-r ../far.txt"})
    with pytest.raises(Rejected, match=r"far\.txt, which is outside the project"):
        package("true", requirements="a.txt")


@pytest.mark.parametrize("trusted", [True, False])
def test_ignored_files_stay_out_of_nested_and_distrusted_repositories(project, monkeypatch, trusted):
    project("main.py", "a.key", "data/sub/b.secret", "data/sub/c")
    project(**{".gitignore": "*.key", "data/sub/.gitignore": "*.secret"})
    for folder in (".", "data/sub"):
        subprocess.run(["git", "init", "-q", folder], check=True)
    if not trusted:
        monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    _, bundle = package("main.py", "a.key", "data")
    assert bundle.names == ["data/sub/.gitignore", "data/sub/c", "main.py"]
    assert [path.name for path in bundle.left_out] == ["a.key", "b.secret"]
