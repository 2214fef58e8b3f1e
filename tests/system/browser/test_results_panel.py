"""A job's files, Run again and Delete."""

import re
import tarfile
from pathlib import Path

from playwright.sync_api import expect

from support.scripts import FOREVER, await_output, submit_script
from tagwire_broker import Bundle, Client, JobSpec
from tagwire_dashboard import Dashboard


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value


def test_files_are_paged_filtered_and_downloaded(tab, dashboard, client):
    name = "<b>é #1?.html"
    source = f"""
        for n in range(250):
            open(f"part-{{n:03}}.csv", "w").write(str(n))
        open({name!r}, "w").write("<script>alert(1)</script>")
    """
    job = client.wait(submit_script(client, source), timeout=60)
    page, files = tab.open(dashboard, f"/jobs/{job.id}"), tab.region("Files")
    expect(files).to_contain_text(re.compile("251 files, 665 B; none fetched.*1.100 of 251 files"))
    download = downloaded(page, files.get_by_role("link", name=name))
    assert download.suggested_filename.endswith(".html")
    assert Path(download.path()).read_text() == "<script>alert(1)</script>"
    expect(files.get_by_role("row", name=name)).to_contain_text("Yes")

    for first in ("part-099.csv", "part-199.csv"):
        files.get_by_role("button", name="Next").click()
        expect(files.locator("tbody a").first).to_have_text(first)
    expect(files.get_by_role("button", name="Next")).to_be_disabled()
    files.get_by_label("Filter the files").fill("-24")
    expect(files).to_contain_text("10 matching files")
    with tarfile.open(downloaded(page, files.get_by_role("link", name="Download these")).path()) as archive:
        assert archive.getnames() == [f"{job.id}/part-24{n}.csv" for n in range(10)]
    expect(files).to_contain_text("11 fetched")


def test_a_files_name_shows_all_of_its_characters(tab, dashboard, client):
    source = r"for name in ('a  b', 'a\nb', 'b\u202egpj.exe'): open(name, 'w').write(name)"
    page = tab.open(dashboard, f"/jobs/{client.wait(submit_script(client, source), timeout=60).id}")
    links = tab.region("Files").locator("tbody a")
    expect(links).to_have_count(3)
    assert links.all_inner_texts() == [r"a\u000ab", "a  b", r"b\u202egpj.exe"]
    assert Path(downloaded(page, links.first).path()).read_text() == "a\nb"


def test_a_running_jobs_files_are_collected_only_on_request(tab, dashboard, client, monkeypatch):
    collections, original = [], Client.files
    monkeypatch.setattr(Client, "files", lambda *given, **named: collections.append(named) or original(*given, **named))
    job = submit_script(client, f"open('so-far', 'w').write('1'); {FOREVER}")
    tab.open(dashboard, f"/jobs/{job}")
    expect(tab.region("Output")).to_contain_text("started")
    expect(tab.region("Memory")).to_contain_text(re.compile(r"all ranks [\d.]+ MiB"))
    assert collections == []
    tab.page.get_by_role("button", name="Collect files").click()
    expect(tab.region("Files").get_by_role("link", name="so-far")).to_be_visible()
    assert len(collections) == 1


def test_the_page_says_what_stays_on_a_worker_and_what_fills_the_store(tab, make_cluster):
    cluster = make_cluster(workers=1, broker_args=["--result-limit", "3MiB", "--keep-bytes", "1MiB"])
    source = "import os; open('small', 'wb').write(os.urandom(2 << 20)); open('large', 'wb').truncate(4 << 20)"
    with cluster.client() as client, Dashboard(cluster.address, cluster.token, port=0) as dashboard:
        job = client.wait(submit_script(client, source), timeout=60)
        page = tab.open(dashboard, f"/jobs/{job.id}")
        expect(tab.region("Files")).to_contain_text(f"Left on worker worker-0, in {job.folders[0].path}: large")
        expect(tab.region("Files").get_by_role("row", name="large")).to_contain_text("Not stored")
        expect(tab.region("Files").locator("tbody a")).to_have_text(["small"])
        expect(page.locator("#outage")).to_contain_text("Results that were never fetched fill the job store")
        page.close()


def test_run_again_asks_for_variables_and_resumes(tab, dashboard, client):
    source = "import os, sys; print(sys.argv[1:], os.environ['SECRET'], os.path.exists('state')); open('state', 'a')"
    spec = JobSpec(ranks=1, command=["a.py", "two words"], env={"SECRET": "old"})
    first = client.wait(client.submit(spec, Bundle.of_files({"a.py": source})), timeout=60)
    page = tab.open(dashboard, f"/jobs/{first.id}")
    page.get_by_role("button", name="Run again").click()
    dialog = page.get_by_role("dialog", name="Run again")
    expect(dialog.get_by_label("Arguments")).to_have_value("'two words'")
    dialog.get_by_role("button", name="Start job").click()
    expect(dialog.get_by_label("SECRET")).to_be_focused()
    page.keyboard.type("new")
    dialog.get_by_label("Ranks").fill("5000")
    dialog.get_by_role("button", name="Start job").click()
    expect(dialog.get_by_role("alert")).to_have_text("Ranks must be at most 4096")
    expect(dialog.get_by_label("Ranks")).to_be_focused()
    tab.excuse_failed_requests()

    dialog.get_by_label("Ranks").fill("2")
    dialog.get_by_label("Arguments").fill("'two words' 3")
    dialog.get_by_label("Owner").fill("ada")
    dialog.get_by_label("Resume").check()
    dialog.get_by_role("button", name="Start job").click()
    expect(tab.region("Output").locator(".line")).to_have_text(["['two words', '3'] new True"] * 2)
    expect(page.locator(".facts")).to_contain_text(f"OwneradaResumes{first.id}")


def test_a_job_of_join_is_not_offered_to_run_again(tab, dashboard, cluster, client):
    cluster.cli("join", "--index", 0, "--tasks", 1, "--job-key", "once", "--name", "joined", "true")
    (job,) = [each for each in cluster.json("jobs", "--mine") if each["name"] == "joined"]
    page = tab.open(dashboard, f"/jobs/{job['id']}")
    expect(page.get_by_role("button", name="Delete")).to_be_visible()
    expect(page.get_by_role("button", name="Run again")).to_be_hidden()


def test_delete_warns_of_results_that_were_never_fetched(tab, dashboard, client):
    job = submit_script(client, f"open('a', 'w'); open('b', 'w'); {FOREVER}", name="doomed")
    await_output(client, job, "started")
    page = tab.open(dashboard, f"/jobs/{job}")
    expect(page.get_by_role("button", name="Cancel job")).to_be_visible()
    expect(page.get_by_role("button", name="Delete")).to_be_hidden()
    client.wait(client.cancel(job, force=True), timeout=60)
    list(client.read(job, "a"))
    expect(tab.region("Files")).to_contain_text("1 fetched")
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text("1 of those files has never been fetched")
    page.get_by_role("button", name="Yes, delete").click()
    expect(page).to_have_url(f"{dashboard.url}/jobs")
    assert client.jobs(search="doomed").items == []
