from concurrent.futures import ThreadPoolExecutor

import pytest

from tagwire_broker import Rejected, Unauthorized
from tagwire_broker.api.addresses import Address
from tagwire_broker.api.home import BrokerTracker, default_store, find_broker, find_token, recording_broker


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TAGWIRE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def test_one_private_token_is_made_however_many_ask_at_once(home):
    with ThreadPoolExecutor(8) as pool:
        (token,) = set(pool.map(find_token, [True] * 8))
    assert len(token) == 64
    assert [(path.name, path.stat().st_mode & 0o777) for path in home.iterdir()] == [("token", 0o600)]


@pytest.mark.parametrize("contents", [b"s3cret", b"s3cret\n", b"s3cret\r\n", b"\xef\xbb\xbfs3cret \n\n"])
def test_a_token_file_may_come_from_any_editor(tmp_path, monkeypatch, contents):
    (tmp_path / "t").write_bytes(contents)
    monkeypatch.setenv("TAGWIRE_TOKEN_FILE", str(tmp_path / "t"))
    assert find_token() == "s3cret"


@pytest.mark.parametrize("contents", [b"", b"\n", b"s3cret\ns3cret\n", b"\xffs3cret", b"s3cret" * 1000])
def test_a_bad_token_file_is_named_and_not_quoted(home, contents):
    home.mkdir()
    (home / "token").write_bytes(contents)
    with pytest.raises(Unauthorized, match=str(home / "token")) as caught:
        find_token(create=True)
    assert "s3cret" not in str(caught.value).replace(str(home), "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("head", "head:7700"),
        (" head.example.org:99\r\n", "head.example.org:99"),
        ("tcp://10.0.0.1:5/", "10.0.0.1:5"),
        ("[::1]:5", "[::1]:5"),
        ("::1", "[::1]:7700"),
    ],
)
def test_addresses(text, expected):
    assert str(Address.parse(text)) == expected


@pytest.mark.parametrize("text", ["head:", ":5", "head:port", "head:70000", "http://head:7780", "two words"])
def test_bad_addresses(text):
    with pytest.raises(Rejected, match="HOST:PORT"):
        Address.parse(text)


def test_the_order_in_which_the_broker_is_looked_for(monkeypatch):
    assert find_broker() == ("127.0.0.1", 7700)
    with recording_broker(Address("127.0.0.1", 5), default_store()):
        assert find_broker().port == 5
    monkeypatch.setenv("TAGWIRE_BROKER", "head")
    assert (find_broker().host, find_broker("given").host) == ("head", "given")


def test_a_broker_is_the_homes_broker_only_if_no_running_one_is(tmp_path):
    with recording_broker(Address("127.0.0.1", 5), tmp_path / "one.db") as is_the_homes:
        assert is_the_homes
        with recording_broker(Address("127.0.0.1", 6), default_store()) as is_the_homes:
            assert (is_the_homes, find_broker().port) == (False, 5)
    with recording_broker(Address("127.0.0.1", 7), default_store()) as is_the_homes:
        assert (is_the_homes, find_broker().port) == (True, 7)


def test_a_worker_with_jobs_follows_the_broker_of_their_store(tmp_path):
    tracker = BrokerTracker(None)
    with recording_broker(Address("127.0.0.1", 5), default_store()):
        assert tracker.endpoint().endswith(":5")
    with recording_broker(Address("127.0.0.1", 6), tmp_path / "other.db"):
        assert tracker.endpoint(has_jobs=True).endswith(":5")
        with recording_broker(Address("127.0.0.1", 7), default_store()):
            assert tracker.endpoint(has_jobs=True).endswith(":7")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_a_token_file_that_is_not_utf8_is_named_as_that(tmp_path, monkeypatch, encoding):
    (tmp_path / "t").write_text("s3cret\r\n", encoding=encoding)
    monkeypatch.setenv("TAGWIRE_TOKEN_FILE", str(tmp_path / "t"))
    with pytest.raises(Unauthorized, match="is not UTF-8 text; save it as UTF-8"):
        find_token()
