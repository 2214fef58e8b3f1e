"""One declaration gives each way in the same options, defaults and limits."""

import math
import shutil
import subprocess
import sys

import msgspec
import pytest

from support.paths import ROOT
from tagwire_broker import JobOptions, JobSpec, Rejected
from tagwire_broker.service.submission import checked, fingerprint
from tagwire_cli.launchers import NAMES, load
from tagwire_common.job_options import FIELDS, OPTIONS
from tagwire_common.spec import RunOptions


def parsed(launcher, *flags):
    parser = load(launcher).make_parser()
    given, _ = parser.parse_job([*["-n", "4"] * (launcher != "join"), *flags, "program.py"])
    return parser.job_options(given)


@pytest.mark.parametrize("launcher", NAMES)
def test_each_launcher_takes_each_option(launcher, monkeypatch):
    monkeypatch.setenv("KEPT", "as is")
    assert parsed(launcher) == RunOptions()
    flags = "--timeout 1s --timeout 2m --eager-limit=1K --stdin none --trace t.json --tag-output -x A=b=c --env KEPT"
    assert parsed(launcher, *flags.split()) == RunOptions(
        timeout=120, eager_limit=1024, stdin=None, trace=True, tag_output=True, env={"A": "b=c", "KEPT": "as is"}
    )
    assert {flag for option in OPTIONS.values() for flag in option.flags} <= load(launcher).make_parser().flags().keys()


def test_a_path_that_was_not_given_is_none():
    given, _ = load("run").make_parser().parse_job(["-n", "1", "program.py"])
    assert (given.trace, given.output_dir) == (None, None)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("timeout", 0),
        ("timeout", math.inf),
        ("timeout", math.nan),
        ("grace", -1),
        ("eager_limit", -1),
        ("receive_budget", 4096),
        ("cpus_per_rank", 0),
        ("cpus_per_rank", 1 << 16),
        ("transport", "pigeon"),
        ("stdin", -1),
        ("stdin", 4),
    ],
)
def test_a_bad_value_is_refused_by_name_on_each_way_in(name, value, capsys):
    flag = FIELDS[name].flags[-1]
    with pytest.raises(SystemExit, match="2"):
        parsed("run", f"{flag}={value}")
    assert flag in capsys.readouterr().err
    with pytest.raises(Rejected, match=f"the option {name} (must be|is out of range)"):
        checked(JobSpec(ranks=4, command=["a.py"], options=JobOptions(**{name: value})), None)


def test_a_worker_or_a_store_cannot_bring_in_a_bad_value():
    with pytest.raises(msgspec.ValidationError, match="receive_budget must be at least 1MiB"):
        msgspec.json.decode(b'{"receive_budget": 1}', type=RunOptions)


def test_clients_never_see_the_variables():
    public = RunOptions(env={"KEY": "secret"}, grace=5).public
    assert public == JobOptions(grace=5)
    assert b"secret" not in msgspec.json.encode(public)


def test_defaults_are_not_part_of_a_stored_fingerprint():
    """Or a new option would make every key that is in a store refuse its own job."""
    spec = checked(JobSpec(ranks=2, command=["a.py"], options=JobOptions(timeout=5.0)), None)
    assert fingerprint("key", spec) == "a494a81fafe463432d2f1e75483866eb06ee0dabf3221586cc7cba3bee1a80f0"


def test_a_new_option_needs_only_its_declaration(tmp_path):
    shutil.copytree(ROOT / "common/tagwire_common", tmp_path / "tagwire_common")
    declarations = tmp_path / "tagwire_common/job_options.py"
    new = '    retries: Annotated[int, Option(types.WholeNumber(0, 9), "Tries again.", label="Retries")] = 3\n'
    new += '    owner: Annotated[str | None, Option(types.Text("NAME"), "Whose it is.")] = None\n'
    declarations.write_text(declarations.read_text().replace("    stdin: Annotated", new + "    stdin: Annotated"))
    program = f"""if True:
        import runpy, msgspec
        from tagwire_broker import JobOptions
        from tagwire_cli import mpiexec
        from tagwire_cli.launchers import submit
        from tagwire_dashboard import api, models
        parser = submit.make_parser()
        wanted, flags = JobOptions(retries=7, owner="me"), "-n 1 --retries 7 --owner me a.py".split()
        print(parser.job_options(parser.parse_job(flags)[0]).public == mpiexec.parse(flags).options.public == wanted)
        print(parser.flags()["--retries"])
        print(msgspec.json.schema(models.Options)["$defs"]["Options"]["properties"]["retries"]["maximum"])
        print(msgspec.json.decode(api.form().body)["options"][-1]["label"])
        writer = runpy.run_path("{ROOT}/docs/write_job_options.py")
        print("--retries N" in writer["filled"](writer["PAGE"].read_text()))
    """
    output = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
    )
    assert output.stdout.splitlines() == ["True", "Tries again. (default: 3)", "9", "Retries", "True"]
