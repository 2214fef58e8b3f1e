import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwire_broker.api.errors import AmbiguousJob, NoSuchJob, StoreError
from tagwire_broker.api.models import Job
from tagwire_broker.core.settings import Settings
from tagwire_broker.scheduling.record import Ending, Record
from tagwire_broker.store.blobs import SPARE_SECONDS
from tagwire_broker.store.chunks import MARK
from tagwire_broker.store.database import Database, is_on_local_disk
from tagwire_broker.store.schema import MIGRATIONS
from tagwire_broker.store.store import Store
from tagwire_broker.store.streams import STEP_BYTES, Piece
from tagwire_common.protocol.files import Part
from tagwire_common.spec import BundleRef, Program, RunOptions, RunSpec
from tagwire_common.system.mounts import Mount

DAY = 86400


def add(store, job, name="", **spec):
    record = Record(id=job, spec=RunSpec(programs=[Program(["p.py"], 2)], name=name, **spec), submitted_at=0)
    store.add(record, None)
    return record


def finish(store, record, when):
    record.state, record.finished_at, record.ending = "succeeded", when, Ending(None, "", 0)
    store.put(record.id, "job", record.view())
    store.commit()


def say(store, number, data, rank=0, source="stdout"):
    store.append(Piece("j", "log", rank, number, source, 0.0, data))


def prune(store, now):
    """Returns how many steps it took."""
    return sum(1 for _ in iter(lambda: store.tidy(now), False))


def kept(store, rank=None, source="stdout", after=0):
    return b"".join(each.data for each in chunks(store, rank, after) if each.source == source)


def tail(store, lines, rank=None):
    steps = store.chunks.find_tail("j", rank, 0, lines)
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        return [*stop.value.lead, *chunks(store, rank, stop.value.after)]


def chunks(store, rank=None, after=0):
    found, at_end = store.chunks.read("j", "log", rank, after)
    return found if at_end else found + chunks(store, rank, found[-1].position)


def ids(store):
    return [job.id for job in store.catalog.page([], "", 1000, None).items]


@pytest.fixture
def open_store(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(contextlib.closing(Store(tmp_path / "db", Settings(**options))))


def test_it_is_private_in_wal_mode_and_has_a_version(open_store, tmp_path):
    open_store().close()
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as sql:
        found = sql.execute("SELECT * FROM pragma_journal_mode, pragma_user_version").fetchone()
    assert found == ("wal", len(MIGRATIONS))
    assert (tmp_path / "db").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("path", "local"), [("/var/db", True), ("/home/db", False), ("/home/scratch/db", True), ("/homely/db", True)]
)
def test_the_nearest_mount_says_whether_a_disk_is_local(path, local):
    kinds = {"/": "ext4", "/home": "nfs4", "/home/scratch": "xfs"}
    assert is_on_local_disk(Path(path), [Mount("/", point, kind, []) for point, kind in kinds.items()]) == local


def test_on_a_network_disk_it_has_a_journal_and_takes_in_the_log_that_a_crash_left(open_store, tmp_path, monkeypatch):
    add(open_store(), "before")
    (tmp_path / "nfs").mkdir()
    for name in ("db", "db-wal"):
        shutil.copy(tmp_path / name, tmp_path / "nfs")
    with monkeypatch.context() as patch:
        patch.setattr("tagwire_broker.store.database.mounts", lambda: [Mount("/", "/", "nfs4", [])])
        with contextlib.closing(Store(tmp_path / "nfs/db", Settings())) as store:
            add(store, "after")
            assert (tmp_path / "nfs/db-journal").exists() and not (tmp_path / "nfs/db-wal").exists()
    with contextlib.closing(Store(tmp_path / "nfs/db", Settings())) as store:
        assert ids(store) == ["after", "before"]


@pytest.mark.parametrize("left_open", [False, True])
def test_a_newer_store_is_refused_untouched(open_store, tmp_path, left_open):
    open_store().close()
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as newer:
        newer.execute("PRAGMA user_version = 99")
        if not left_open:  # Otherwise the version is still in the log, as after a crash.
            newer.close()
        before = {
            path: path.read_bytes() for path in tmp_path.glob("db*") if path.suffix == "" and "shm" not in path.name
        }
        with pytest.raises(StoreError, match=r"version 99, from a newer tagwire.*up to version \d"):
            open_store()
        assert {path: path.read_bytes() for path in before} == before


def test_other_files_are_refused(open_store, tmp_path):
    (tmp_path / "db").write_text("my notes")
    with pytest.raises(StoreError, match="not a tagwire job store"):
        open_store()
    (tmp_path / "db").unlink()
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as sql:
        sql.execute("CREATE TABLE theirs (x)")
    with pytest.raises(StoreError, match="not a tagwire job store"):
        open_store()


def test_a_migration_is_applied_once_and_whole_or_not_at_all(open_store, tmp_path):
    store = open_store()
    add(store, "j")
    store.close()
    with pytest.raises(StoreError, match="no such table"):
        Database(tmp_path / "db", [*MIGRATIONS, "ALTER TABLE jobs ADD colour TEXT; DROP TABLE absent"])
    for _ in range(2):
        with contextlib.closing(
            Database(tmp_path / "db", [*MIGRATIONS, "ALTER TABLE jobs ADD colour TEXT"])
        ) as database:
            assert database.sql.execute("SELECT id, colour FROM jobs").fetchall() == [("j", None)]
            assert database.pragma("user_version") == len(MIGRATIONS) + 1


def test_prefixes(open_store):
    store = open_store()
    add(store, "ab12"), add(store, "ab34")
    assert store.catalog.complete_id("AB1") == store.catalog.complete_id("ab12") == "ab12"
    with pytest.raises(AmbiguousJob, match="ab12, ab34"):
        store.catalog.complete_id("ab")
    for unknown in ("", " ", "%", "a_", "ab123", "' OR 1 --"):
        with pytest.raises(NoSuchJob):
            store.catalog.complete_id(unknown)


def test_search_and_paging(open_store):
    store = open_store()
    records = [add(store, f"j{number}", f"{'Été 100%' if number % 2 else 'winter'} run") for number in range(7)]
    finish(store, records[1], 1)
    first = store.catalog.page([], "RUN éTÉ", 2, None)
    second = store.catalog.page([], "RUN éTÉ", 2, int(first.next))
    assert ([job.id for job in first.items + second.items], second.next) == (["j5", "j3", "j1"], None)
    assert [job.id for job in store.catalog.page(["succeeded"], "%", 9, None).items] == ["j1"]
    assert store.catalog.page([], "w_nter", 9, None).items == []


def test_a_finished_job_keeps_no_secret(open_store, tmp_path):
    store = open_store()
    record = add(store, "j", options=RunOptions(env={"KEY": "hunter2hunter2"}))
    assert store.recover(0) == ([record], {})
    finish(store, record, 1)
    assert store.recover(0) == ([], {})
    store.close()
    assert b"hunter2" not in (tmp_path / "db").read_bytes()


def test_repeated_output_is_dropped_across_a_restart_and_a_gap_is_marked(open_store):
    store = open_store()
    add(store, "j")
    say(store, 0, b"\xff\n"), say(store, 1, b"b\n")
    store.commit()
    store.close()
    store = open_store()
    say(store, 1, b"b\n"), say(store, 2, b"c\n"), say(store, 9, b"z\n")
    store.commit()
    assert [MARK if each.source == MARK else each.data for each in chunks(store)] == [
        *(b"\xff\n", b"b\n", b"c\n", MARK, b"z\n")
    ]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 3000), st.booleans()), min_size=1, max_size=30))
def test_a_capped_log_keeps_its_beginning_and_end_and_counts_the_rest(writes):
    with contextlib.closing(Store(None, Settings(log_limit=2000))) as store:
        add(store, "j")
        say(store, 0, b"quiet\n", rank=1)
        written = b""
        for number, (size, commit) in enumerate(writes):
            say(store, number, data := (b"%d\n" % number * size)[:size])
            written += data
            if commit:
                store.commit()
        store.commit()
        found = chunks(store, 0)
        assert [each.data for each in chunks(store, 1)] == [b"quiet\n"]
        dropped = store.catalog.job("j").dropped_bytes
    marks = [index for index, each in enumerate(found) if each.source == MARK]
    if len(written) <= 1994:
        assert b"".join(each.data for each in found) == written
        return
    (mark,) = marks
    head, tail = (b"".join(each.data for each in part) for part in (found[:mark], found[mark + 1 :]))
    assert written.startswith(head) and written.endswith(tail)
    assert dropped == len(written) - len(head) - len(tail)
    assert min(len(head), len(tail)) >= 490 and len(head) + len(tail) <= 2000
    assert found[mark].data.startswith(b"[tagwire: %d bytes of rank 0" % dropped)


def test_a_reader_who_keeps_up_misses_nothing_of_a_capped_log(open_store):
    store = open_store(log_limit=1024)
    add(store, "j")
    read = []
    for number in range(100):
        say(store, number, b"%099d\n" % number)
        store.commit()
        read += chunks(store, after=read[-1].position if read else 0)
    assert [int(each.data) for each in read] == list(range(100))


@pytest.mark.parametrize("lines", range(8))
def test_tail(open_store, lines):
    store = open_store()
    add(store, "j")
    for number, data in enumerate([b"1\n2\n3\n", b"\n", b"5\n6"]):
        say(store, number, data)
    store.commit()
    expected = b"1\n2\n3\n\n5\n6".splitlines(keepends=True)[-lines:] if lines else []
    assert b"".join(each.data for each in tail(store, lines)) == b"".join(expected)


@pytest.mark.parametrize(
    ("options", "left"),
    [({}, 5), ({"keep_days": 7.5}, 2), ({"keep_jobs": 3}, 3), ({"keep_jobs": 0}, 0), ({"keep_bytes": 1_400_000}, 1)],
)
def test_pruning_takes_the_oldest_finished_jobs(open_store, options, left):
    store = open_store(**options)
    add(store, "queued")
    for day in range(5):
        record = add(store, f"j{day}")
        store.append(Piece(record.id, "log", 0, 0, "stdout", 0.0, bytes(1_000_000)))
        finish(store, record, day * DAY + 1)
    prune(store, 10 * DAY)
    assert ids(store) == [f"j{4 - age}" for age in range(left)] + ["queued"]
    assert (store.get("j0", "job", Job) is None) == (store.chunks.read("j0", "log", None, 0)[0] == []) == (left < 5)


def test_a_bundle_resumes_and_stays_while_a_job_needs_it(open_store):
    store = open_store()
    offers = [(0, b"abc"), (0, b"abc"), (9, b"x"), (3, b"de")]
    assert [store.blobs.add([Part("hash", 5, offset, data)], 0)[0] for offset, data in offers] == [3, 3, 3, 5]
    record = add(store, "j", bundle=BundleRef("hash", 5))
    prune(store, SPARE_SECONDS + 1)
    assert [store.blobs.read("hash", offset) for offset in (0, 1, 3, 5)] == [b"abc", b"bc", b"de", b""]
    finish(store, record, 1)
    prune(store, SPARE_SECONDS + 1)
    assert store.blobs.stored("hash") == 5
    prune(store, 31 * DAY)
    assert store.blobs.stored("hash") == 0


@pytest.mark.parametrize(("lag", "misses"), [(0, False), (95, False), (110, True)])
def test_a_reader_misses_output_only_if_it_lags_by_more_than_the_limit(open_store, lag, misses):
    store = open_store(log_limit=10_000)
    store.is_being_read = lambda job: True
    add(store, "j")
    read = []
    for number in range(1000):
        say(store, number // 3, b"%099d\n" % number, rank=number % 3)
        store.commit()
        if number >= lag:
            read += chunks(store, after=read[-1].position if read else 0)[:1]
    assert any(each.source == MARK for each in read) == misses
    assert len(kept(store)) <= 16_000
    store.is_being_read = lambda job: False
    prune(store, 0)
    assert len(kept(store)) == 100_000 - store.catalog.job("j").dropped_bytes <= 10_000


@pytest.mark.parametrize("first", ["stdout", "stderr"])
def test_stderr_never_displaces_stdout_and_keeps_its_last_words(open_store, first):
    store = open_store(log_limit=16_000)
    add(store, "j")
    sources = sorted(["stdout"] * 160 + ["stderr"] * 1000, key=lambda source: source != first)
    for number, source in enumerate(sources):
        say(store, number, b"%099d\n" % number, source=source)
        store.commit()
    assert len(kept(store)) == 16_000
    last = max(number for number, source in enumerate(sources) if source == "stderr")
    assert kept(store, source="stderr").endswith(b"%099d\n" % last) and len(kept(store, source="stderr")) <= 1000


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 1), st.sampled_from(["stdout", "stderr"]), st.text("ab\n", min_size=1))),
    st.integers(0, 6),
)
def test_a_tail_is_the_last_lines_to_end_each_whole(writes, count):
    open_lines, ended = {}, []
    with contextlib.closing(Store(None, Settings())) as store:
        add(store, "j")
        for index, (rank, source, text) in enumerate(writes):
            say(store, sum(each[0] == rank for each in writes[:index]), text.encode(), rank, source)
            *whole, rest = (open_lines.pop((rank, source), (0, ""))[1] + text).split("\n")
            ended += [(index, (rank, source), f"{line}\n") for line in whole]
            open_lines[rank, source] = (index, rest)
        store.commit()
        found = tail(store, count)
    ended += [(index, writer, rest) for writer, (index, rest) in open_lines.items() if rest]
    last = sorted(ended, key=lambda each: each[0])[-count:] if count else []
    for writer in open_lines:
        expected = "".join(line for _, whose, line in last if whose == writer)
        assert b"".join(each.data for each in found if each.writer == writer).decode() == expected


def test_retention_counts_only_finished_jobs_goes_by_their_order_and_spares_what_is_read(open_store):
    store = open_store(keep_bytes=2_500_000)
    records = [add(store, name) for name in ("a", "b", "c", "running")]
    for record, megabytes in zip(records, (1, 1, 1, 9), strict=True):
        store.append(Piece(record.id, "log", 0, 0, "stdout", 0.0, bytes(megabytes * 10**6)))
    finish(store, records[1], 5000), finish(store, records[0], 2000)  # The wall clock has stepped back.
    prune(store, 5000)
    assert len(ids(store)) == 4
    finish(store, records[2], 1000)
    assert [job.id for job in store.catalog.page([], "", 9, None, "finished").items] == ["c", "a", "b"]
    store.is_being_read = lambda job: job == "b"
    prune(store, 5000)
    assert len(ids(store)) == 4 and store.awaits_readers
    store.is_being_read = lambda job: False
    prune(store, 5000)
    assert ids(store) == ["running", "c", "a"]


def test_a_large_job_is_pruned_in_steps_across_a_restart_and_its_room_is_given_back(open_store, tmp_path):
    store = open_store(keep_jobs=0)
    record = add(store, "j")
    for number in range(40):
        say(store, number, bytes(STEP_BYTES // 8))
    finish(store, record, 1)
    store.tidy(2)
    assert ids(store) == []
    store.close()
    store = open_store()
    assert prune(store, 2) > 5
    store.close()
    assert (tmp_path / "db").stat().st_size < 200_000
