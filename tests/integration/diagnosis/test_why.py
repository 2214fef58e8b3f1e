"""`tagwire why` through a job's life, on a cluster of two workers."""

from support.processes import wait_until

RING = """
    import tagwire
    comm = tagwire.world()
    comm.send("early", (comm.rank + 2) % 4, tag=99)
    comm.recv((comm.rank + 1) % 4, tag=3)
"""


def test_a_deadlock_left_to_look_at_and_the_job_queued_behind_it(cluster):
    job = cluster.submit(RING, 4, "--on-deadlock", "wait")
    wait_until(lambda: cluster.json("why", job)["verdict"] == "deadlock", "the deadlock to be proven")
    report, status = cluster.json("why", job[:6]), cluster.json("status", job)
    assert (status["state"], len(status["workers"])) == ("running", 2)
    assert report["deadlocked"] == [0, 1, 2, 3]
    assert [(edge["rank"], edge["peers"]) for edge in report["graph"]] == [(0, [1]), (1, [2]), (2, [3]), (3, [0])]
    first = report["ranks"][0]
    assert (first["state"], first["call"], first["where"]["line"]) == ("blocked", "recv", 4 + RING.startswith("\n"))
    assert [(entry["queue"], entry["envelope"]["tag"]) for entry in first["pending"]] == [
        ("posted", 3),
        ("unexpected", 99),
    ]
    text = cluster.cli("why", job).stdout
    assert text.startswith("Deadlock: receive cycle: rank 0 waits for tag 3 from rank 1, ")
    assert "\x1b" not in text

    behind = cluster.submit("pass", 1)
    assert cluster.cli("why", behind).stdout.startswith("Queued: needs 1 slot")
    cluster.cli("cancel", job)
    cluster.cli("wait", behind)
    assert cluster.json("why", behind)["verdict"] == "finished"


def test_ranks_on_different_workers_are_grouped(cluster):
    job = cluster.submit("import tagwire\ntagwire.world().recv(tag=3)", 4)
    cluster.cli("wait", job, check=False)
    (group,) = cluster.json("why", job)["groups"]
    assert (group["label"], group["where"]["line"]) == ("ranks 0-3", 2)


def test_the_report_is_stored_with_the_job(cluster):
    job = cluster.submit(RING, 4)
    ended = cluster.cli("wait", job, check=False)
    assert ended.status == 123
    assert "Deadlock: receive cycle" in ended.stderr
    status, report = cluster.json("status", job), cluster.json("why", job)
    assert (status["state"], status["cause"]) == ("failed", "deadlock")
    assert report["verdict"] == "deadlock"
    assert report["summary"] in status["reason"]


def test_asking_and_sending_do_not_mind_modules_that_are_half_imported(cluster):
    source = """
        import fractions, sys, time, types, tagwire
        comm = tagwire.world()
        sys.modules.update((name, types.ModuleType(name)) for name in ("threading", "numpy"))
        assert comm.allreduce(fractions.Fraction(comm.rank), tagwire.MAX) == 1
        time.sleep(600)
    """
    job = cluster.submit(source, 2)

    def asleep():
        report = cluster.json("why", job)
        assert report["verdict"] != "finished", cluster.cli("logs", job).stderr
        return "time.sleep(600)" in str(report)

    wait_until(asleep, "the line that the ranks are at")
    cluster.cli("cancel", job)


def test_asking_keeps_none_of_the_programs_objects_alive(cluster, tmp_path):
    gate = tmp_path / "gate"
    source = f"""
        import gc, os, time, weakref, tagwire
        tagwire.world()
        gc.disable()

        class Large:
            pass

        def linger(large):
            while not os.path.exists({str(gate)!r}):
                time.sleep(0.01)
            return weakref.ref(large)

        reference = linger(Large())
        while reference():
            time.sleep(0.01)
    """
    job = cluster.submit(source, 1)
    wait_until(lambda: "linger" in str(cluster.json("why", job)["ranks"]), "the rank to be seen holding its object")
    gate.touch()
    wait_until(lambda: cluster.json("status", job)["state"] == "succeeded", "the object to be freed")
