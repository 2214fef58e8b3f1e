"""The commands parse and explain their arguments. Old releases of typer get this wrong beside a new click."""

import pytest

from support.processes import tagwire


@pytest.mark.parametrize("command", ["status", "why", "logs", "wait", "cancel"])
def test_a_missing_argument_is_bad_usage(command):
    assert "Missing argument 'JOB'" in tagwire(command).check(2).stderr


def test_help_describes_arguments_and_shows_defaults_as_they_are():
    assert "A job's id" in tagwire("logs", "--help", check=True).stdout
    text = " ".join(tagwire("up", "--help", check=True).stdout.split())
    assert " [default: 7700" in text
    assert "\\" not in text
