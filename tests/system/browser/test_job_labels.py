"""A job's page says what it shows, and why the job ended."""

import re

import pytest
from playwright.sync_api import expect

from support.scripts import submit_script
from tagwire_dashboard import Dashboard

STUCK = """
    import tagwire
    comm = tagwire.world()
    print("ready", comm.rank)
    comm.recv((comm.rank - 1) % comm.size, tag=7)
"""


def test_ranks_that_raise_in_a_job_that_carries_on_show_their_tracebacks(tab, dashboard, client, tmp_path):
    source = """
        import os, sys, time, tagwire
        if rank := tagwire.world().rank:
            raise KeyError("first") if rank == 1 else OSError("second")
        while not os.path.exists(sys.argv[1]):
            time.sleep(0.01)
    """
    job = submit_script(client, source, ranks=4, args=[tmp_path / "go"], on_failure="continue")
    page, banner = tab.open(dashboard, f"/jobs/{job}"), tab.region("Diagnosis")

    def expect_both():
        """Their order goes by which rank died first."""
        for ranks, error in (("rank 1", "KeyError: 'first'"), ("ranks 2-3", "OSError: second")):
            expect(banner.locator("> .listing", has_text=f"Traceback of {ranks}")).to_contain_text(error)
        expect(banner.locator("> .listing")).to_have_count(2)

    expect_both()
    (tmp_path / "go").touch()
    client.wait(job, timeout=60)
    page.reload()
    expect_both()
    expect(banner).to_contain_text("Ranks lost on the way: 1-3")


def test_a_cancelled_deadlock_keeps_its_cause(tab, dashboard, client):
    source = """
        import signal, time, tagwire
        signal.signal(signal.SIGTERM, lambda *_: (print("saving"), time.sleep(600)))
        comm = tagwire.world()
        comm.recv(1 - comm.rank)
    """
    job = submit_script(client, source, ranks=2, on_deadlock="wait", grace=600)
    page, banner = tab.open(dashboard, f"/jobs/{job}"), tab.region("Diagnosis")
    expect(banner.locator("strong")).to_have_text("Deadlock")
    cause = f"It was deadlocked: {client.why(job).summary}"
    page.get_by_role("button", name="Cancel job").click()
    page.get_by_role("button", name="Yes, cancel").click()
    expect(tab.region("Output").locator(".line")).to_have_text(["saving"] * 2)
    expect(banner.locator("strong")).to_have_text("Cancelling")
    expect(page.locator(".heading .badge")).to_have_text("cancelling")
    expect(banner).to_contain_text(cause)
    page.reload()
    expect(banner).to_contain_text(re.compile("^Cancelling.*It was deadlocked"))

    page.get_by_role("button", name="Kill now").click()
    page.get_by_role("button", name="Yes, kill").click()
    for _ in range(2):
        expect(banner.locator("strong")).to_have_text("Cancelled")
        expect(banner.locator(".cause").last).to_have_text(cause)
        page.reload()


def test_a_deadlock_that_timed_out_gives_the_cause_with_the_advice(tab, dashboard, client):
    job = client.wait(submit_script(client, STUCK, ranks=2, on_deadlock="wait", timeout=5), timeout=60)
    tab.open(dashboard, f"/jobs/{job.id}")
    finding = client.why(job.id).findings[0]
    expect(tab.region("Diagnosis").locator(".cause")).to_contain_text(["Timed out after 5 s", finding.message])


@pytest.mark.parametrize("rank", ["9", "-1", "<b>"])
def test_a_rank_that_does_not_exist_is_named_and_all_are_shown(tab, dashboard, client, rank):
    job = submit_script(client, STUCK, ranks=4, on_deadlock="wait")
    page = tab.open(dashboard, f"/jobs/{job}?rank={rank}")
    expect(page.get_by_role("alert")).to_contain_text(f"no rank {rank}: its ranks go from 0 to 3. All ranks are shown")
    expect(tab.region("Output").locator(".line")).to_have_count(4)
    expect(tab.region("Queue inspector").locator("tbody tr")).to_have_count(4)
    expect(tab.region("Wait-for graph").locator(".arrow")).to_have_count(4)
    expect(tab.region("Ranks")).not_to_contain_text("Showing rank")
    expect(page.get_by_role("link", name="Download")).to_have_attribute("href", f"/api/v1/jobs/{job}/output")
    assert page.url == f"{dashboard.url}/jobs/{job}"


def test_messages_that_were_never_received_are_in_the_inspector(tab, dashboard, client):
    source = """
        import tagwire
        comm = tagwire.world()
        for _ in range(3 * (comm.rank == 0)):
            comm.send_buffer(bytes(100), 1, tag=5)
        comm.barrier()
    """
    job = client.wait(submit_script(client, source, ranks=2), timeout=60)
    page, inspector = tab.open(dashboard, f"/jobs/{job.id}"), tab.region("Queue inspector")
    expect(tab.region("Diagnosis")).to_contain_text("3 messages never received")
    expect(inspector.locator("td")).to_have_text(["1", "from 0", "5", "3 messages", "300 B"])
    expect(inspector.locator("footer")).to_have_text("3 messages never received")
    page.get_by_label("Rank to inspect").select_option("0")
    expect(inspector).to_contain_text("The job has ended")
    expect(inspector.locator("footer")).to_be_hidden()


def test_without_a_broker_no_old_answer_stands_under_a_new_question(tab, make_cluster):
    cluster = make_cluster(workers=1)
    with cluster.client() as client, Dashboard(cluster.address, cluster.token, port=0) as dashboard:
        job = client.wait(submit_script(client, STUCK, ranks=2), timeout=60)
        page, history = tab.open(dashboard, f"/jobs/{job.id}"), tab.new_window()
        output, inspector = tab.region("Output"), tab.region("Queue inspector")
        history.goto(f"{dashboard.url}/jobs")
        expect(history.locator(".jobs .name")).to_have_count(1)
        expect(output.locator(".line")).to_have_count(2)

        cluster.broker.kill()
        history.get_by_role("button", name="Succeeded").click()
        page.get_by_role("button", name="Rank 1,").click()
        page.get_by_label("Filter the output").fill("ready")
        away = "The broker is out of reach."
        expect(history.locator(".jobs")).to_have_text(f"These jobs have not been listed{away}")
        expect(history.locator(".pager")).to_be_hidden()
        expect(output.locator(".log")).to_have_text(f"The output has not been searched{away}")
        expect(inspector.locator(".queues")).to_have_text(f"The queues have not been read{away}")

        cluster.start_broker()
        expect(history.get_by_text("No job matches")).to_be_visible()
        expect(output.locator(".line")).to_have_text(["ready 1"])
        expect(inspector.locator("tbody tr")).to_have_count(1)
        history.close()
        page.close()
