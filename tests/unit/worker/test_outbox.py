import random

import pytest

from tagwire_worker.uplink.outbox import Item, Outbox
from tagwire_worker.uplink.spool import Spool


def test_a_quiet_job_passes_one_that_has_filled_the_window(tmp_path):
    outbox = Outbox(Spool(tmp_path))
    for _ in range(100):
        outbox.add(Item("chatty", bytes(1 << 16)))
    sent = len(list(outbox.take(0)))
    assert sent < 100
    outbox.add(Item("quiet", b"done"))
    assert list(outbox.take(sent)) == [b"done"]


@pytest.mark.parametrize("seed", range(20))
def test_each_jobs_items_are_kept_once_and_in_order_through_new_sessions(tmp_path, seed):
    rng = random.Random(seed)
    spool = Spool(tmp_path, memory_bytes=1 << 20)
    spool.use_disk = True
    outbox = Outbox(spool)
    added, kept, session, forgotten = [], [], [], 0
    while len(added) < 300 or outbox:
        if len(added) < 300:
            added.append((rng.choice("abc"), len(added)))
            outbox.add(Item(added[-1][0], b"%d " % added[-1][1] + bytes(rng.choice([10, 1 << 16, 1 << 19]))))
        session += (int(body.partition(b" ")[0]) for body in outbox.take(len(session)))
        if (event := rng.random()) < 0.03:
            outbox.rewind()
            session, forgotten = [], 0
        elif event < 0.1:
            count = rng.randint(forgotten, len(session))
            kept += (added[number] for number in session[forgotten:count])
            outbox.forget_before(forgotten := count)
    spool.close()
    assert sorted(kept, key=lambda each: each[0]) == sorted(added)
