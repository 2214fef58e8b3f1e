"""A project's folder on the submit form."""

import os
import subprocess

import pytest
from playwright.sync_api import expect

LONG = "é" * 90 + "/" + "n" * 200
IGNORE = (
    "# a comment\n*.log\n!keep.log\n/top\nbuild/\ndocs/**/draft*\n**/cache\nout/*\n!out/.keep\n\\#x\n[a-c]?.t[!x]t \n"
)


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())


def choose(page, folder):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a folder").click()
    chooser.value.set_files(folder)
    expect(page.locator(".picker")).to_contain_text(f"{folder.name}: ")


@pytest.fixture
def form(tab, dashboard, client):
    page = tab.open(dashboard, "/submit")
    page.get_by_role("radio", name="Your own folder").check()
    page.get_by_role("spinbutton", name="Ranks").fill("1")
    return page


def test_a_project_runs_with_its_data_and_without_what_is_left_out(tab, form, tmp_path):
    main = f"""
import os, sys
print(sys.argv[1:], open({LONG!r}, "rb").read() == bytes(range(256)) * 5)
print(*sorted(name for name in os.listdir() if name.isascii() and "tagwire" not in name))
"""
    files = {"src/pkg/__main__.py": main, LONG: bytes(range(256)) * 5, ".gitignore": "*.log", "a.log": "", "empty": ""}
    write(tmp_path / "lab", files | {".git/HEAD": "", "env/pyvenv.cfg": "", "env/big": "", "src/__pycache__/a": ""})
    choose(form, tmp_path / "lab")
    left_out = tab.region("Source").locator("table").first.locator("td:first-child")
    expect(left_out).to_have_text([".git/", "a.log", "env/", "src/__pycache__/"])
    assert form.locator("#commands option").get_attribute("value") == "-m pkg"
    form.get_by_label("Command", exact=True).fill("-m pgk/x.py")
    form.get_by_label("Start in").fill("nowhere")
    form.get_by_role("button", name="Submit job").click()
    expect(form.get_by_role("alert")).to_have_text("The folder has no folder named 'nowhere' to start in")
    expect(form.get_by_label("Start in")).to_be_focused()
    tab.excuse_failed_requests()

    form.get_by_label("Start in").fill("")
    form.get_by_label("Command", exact=True).fill("-m pkg 'a b'")
    form.get_by_role("button", name="Submit job").click()
    expect(tab.region("Output").locator(".line")).to_have_text(["['a b'] True", ".gitignore empty src"])

    form.go_back()
    form.get_by_label("Also send what .gitignore ignores").check()
    form.get_by_role("button", name="Submit job").click()
    expect(tab.region("Output").locator(".line").last).to_have_text(".gitignore a.log empty src")


def test_the_page_ignores_what_git_ignores(tab, form, tmp_path):
    names = """a.log keep.log sub/b.log sub/keep.log top sub/top build/a sub/build/a other/build
        docs/draft1 docs/a/b/draft2 docs/final cache/a sub/deep/cache out/a out/.keep #x a1.tst a1.txt d1.tst
        sub/own sub/deep/own build/keep.log sub/c.log sub/a+b(1) sub/deep/x1""".split()  # noqa: SIM905
    folder = tmp_path / "rules"
    own = "/own\r\n!c.log\r\na+b(1)\r\ndeep/x[[:digit:]]\r\n"
    write(folder, dict.fromkeys(names, "") | {".gitignore": IGNORE, "sub/.gitignore": own})
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True, timeout=60)
    listing = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
    kept = subprocess.run(listing, cwd=folder, check=True, timeout=60, capture_output=True, text=True).stdout.split()
    assert 5 < len(kept) < len(names) - 5
    choose(form, folder)
    expect(tab.region("Source").locator("table").last.locator("td:first-child")).to_have_text(kept)


def test_a_folder_that_is_too_large_or_has_changed_is_refused(tab, form, client, tmp_path):
    folder = tmp_path / "lab"
    write(folder, {"unsent.py": "print('old')", "data": ""})
    os.truncate(folder / "data", 300 << 20)
    choose(form, folder)
    expect(form.get_by_role("alert")).to_contain_text(
        "over the limit of 256 MiB; its largest file is data, with 300 MiB"
    )

    (folder / "data").unlink()
    choose(form, folder)
    expect(form.locator(".picker")).to_contain_text("1 file")
    expect(form.get_by_role("alert")).to_be_hidden()
    (folder / "unsent.py").write_text("print('newer')")
    os.utime(folder / "unsent.py", (0, 0))
    form.get_by_label("Command", exact=True).fill("unsent.py")
    form.get_by_role("button", name="Submit job").click()
    expect(form.get_by_role("alert")).to_contain_text("The file unsent.py has changed since the folder was chosen")
    assert client.jobs(search="unsent").items == []
    tab.excuse_failed_requests()

    form.reload()
    expect(form.locator(".picker")).to_contain_text("Choose lab again")
    expect(form.get_by_label("Command", exact=True)).to_have_value("unsent.py")
