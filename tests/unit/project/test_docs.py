"""The manual's links lead somewhere, the paths that it names exist, and its generated table is current."""

import re
import runpy

import pytest

from support.paths import ROOT

PAGES = sorted(
    [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md"), *ROOT.glob("benchmarks/*.md")]
)


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / target).resolve() if target else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_paths(page):
    broken = [(path, name) for path, name in links(page) if not path.exists() or (name and name not in anchors(path))]
    assert broken == []
    paths = re.findall(r"`((?:tests|common|worker|broker|dashboard|cli|docs|benchmarks)/[\w./-]*)`", prose(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    listed = {path for path, _ in links(ROOT / "README.md")}
    assert [page.name for page in ROOT.glob("docs/**/*.md") if page not in listed] == []


def test_the_table_of_job_options_is_current():
    writer = runpy.run_path(str(ROOT / "docs/write_job_options.py"))
    page = writer["PAGE"].read_text()
    assert "`--eager-limit BYTES`" in page
    assert writer["filled"](page) == page, "run `make docs`"
