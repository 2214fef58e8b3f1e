"""What is submitted is what the form shows."""

import os
import subprocess

import pytest
from playwright.sync_api import expect

from tagwire_broker import JobOptions
from tagwire_dashboard.programs import split_arguments


def choose(page, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_label("Script", exact=True).click()
    chooser.value.set_files(path)


def edit(path, source):
    path.write_text(source)
    os.utime(path, (0, path.stat().st_mtime + 10))  # An edit by hand comes later than this one does.


@pytest.fixture
def form(tab, dashboard, client):
    page = tab.open(dashboard, "/submit")
    page.get_by_role("radio", name="Your own script").check()
    page.get_by_role("spinbutton", name="Ranks").fill("1")
    return page


def test_the_job_gets_the_options_that_the_form_shows(tab, dashboard, client):
    page = tab.open(dashboard, "/submit")
    page.get_by_label("Grace, in seconds").fill("2.5")
    page.get_by_label("Eager limit, in bytes").fill("0")
    page.get_by_label("On deadlock").select_option(label="Leave it to look at")
    page.get_by_role("button", name="Submit job").click()
    page.wait_for_url("**/jobs/*")
    assert client.job(page.url.rpartition("/")[2]).options == JobOptions(grace=2.5, eager_limit=0, on_deadlock="wait")


def test_a_script_that_is_edited_and_chosen_again_runs_as_edited(tab, form, tmp_path):
    script = tmp_path / "mine.py"
    for version in ("old", "new"):
        edit(script, f"print('{version} code')")
        choose(form, script)
        expect(tab.region("Source")).to_contain_text(f"{version} code")
    form.get_by_role("button", name="Submit job").click()
    expect(tab.region("Output").locator(".line")).to_have_text(["new code"])


def test_a_script_that_is_edited_and_not_chosen_again_is_refused(tab, form, client, tmp_path):
    script = tmp_path / "stale.py"
    edit(script, "print('old code')")
    choose(form, script)
    expect(tab.region("Source")).to_contain_text("old code")
    script.write_text("print('newer code')")
    form.get_by_role("button", name="Submit job").click()
    expect(form.get_by_role("alert")).to_have_text("The file stale.py has changed since it was chosen; choose it again")
    assert client.jobs(search="stale").items == []

    choose(form, script)
    form.get_by_role("button", name="Submit job").click()
    expect(tab.region("Output").locator(".line")).to_have_text(["newer code"])


def test_arguments_follow_a_shell_and_are_shown_as_parsed(tab, form, tmp_path):
    edit(tmp_path / "echo.py", "import sys; print(sys.argv[1:])")
    choose(form, tmp_path / "echo.py")
    field, parsed = form.get_by_label("Arguments"), form.get_by_role("group", name="What the program gets")
    for line, fault in (('"open', "a quote that is never closed"), ("a\\", "a lone backslash")):
        field.fill(line)
        expect(parsed).to_contain_text(fault)
        form.get_by_role("button", name="Submit job").click()
        expect(form.get_by_role("alert")).to_contain_text(fault)
    tab.excuse_failed_requests()

    field.fill(r""" "say \"hi\"" a\ b '' $HOME <b> """)
    words = ['say "hi"', "a b", "", "$HOME", "<b>"]
    expect(parsed.locator("code")).to_have_text(words)
    field.press_sequentially("last\n")  # Before the page has shown it.
    expect(tab.region("Output").locator(".line")).to_have_text([str([*words, "last"])])


@pytest.mark.parametrize(
    "line", [r'"\$5 \`a\` \\\$ \n"', r"""'\$' \$ \"\$ '"' '\$"' """, r"a#b --x='1 2'3", "é\u00a0f\tg", r"'it'\''s'"]
)
def test_arguments_are_split_as_sh_splits_them(line):
    printed = subprocess.run(["sh", "-c", f"printf '%s\\0' {line}"], capture_output=True, check=True, timeout=60)
    assert split_arguments(line) == printed.stdout.decode().split("\0")[:-1]
