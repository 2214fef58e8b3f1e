"""Who is let in, and what becomes of what the broker cannot use."""

import contextlib
import socket
import struct
from pathlib import Path

import msgspec
import pytest
import zmq

from support.jobs import write_program
from support.processes import owned_by, peak_memory, wait_until
from support.scripts import FOREVER, await_output, output_of, submit_script
from tagwire_broker.api.limits import MAX_REQUEST_BYTES
from tagwire_broker.api.protocol import CLIENT_FRAME
from tagwire_common.session.sequence import WORKER_FRAME
from tagwire_common.session.sockets import client_socket, in_frames

CURVE_GREETING = b"\xff" + bytes(8) + b"\x7f\x03\x01" + b"CURVE".ljust(20, b"\0") + bytes(32)


@pytest.mark.parametrize(
    ("token", "complaint"), [("not the token", "refused the token"), (None, "no token: "), (" \n", "is empty")]
)
def test_a_missing_or_wrong_token_is_refused_and_runs_nothing(cluster, client, tmp_path, token, complaint):
    before = client.cluster().jobs
    program = write_program(tmp_path, "pass")
    env = {"TAGWIRE_HOME": tmp_path, "TAGWIRE_TOKEN": token}
    assert complaint in cluster.cli("submit", "-n", 1, program, env=env, check=False, timeout=20).check(125).stderr
    assert client.cluster().jobs == before


@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
def test_a_token_file_may_end_its_line_in_any_way(cluster, tmp_path, ending):
    (tmp_path / "copy").write_bytes((cluster.token + ending).encode())
    env = {"TAGWIRE_HOME": tmp_path, "TAGWIRE_TOKEN_FILE": tmp_path / "copy"}
    assert len(cluster.cli("workers", "--json", env=env).json()) == 2


def test_the_token_is_private_and_in_no_command_line_log_or_store(cluster, client):
    assert cluster.cli("token").stdout == f"{cluster.token}\n"
    assert (cluster.home / "token").stat().st_mode & 0o777 == 0o600
    job = submit_script(client, f"import os; print(os.environ); {FOREVER}", 4)
    await_output(client, job, "started", 4)
    environment = Path(f"/proc/{cluster.broker.pid}/environ").read_text().split("\0")
    [owner] = [each.partition("=")[2] for each in environment if each.startswith("TEST_PROCESS_OWNER=")]
    commands = owned_by(owner).values()
    assert sum("script.py" in command for command in commands) == 4
    client.cancel(job, force=True)
    seen = [*commands, output_of(client, job).decode(), *(each.stderr for each in (cluster.broker, *cluster.workers))]
    seen += [path.read_text("latin-1") for path in cluster.home.glob("jobs.db*")]
    assert not any(cluster.token in text for text in seen)


def test_a_client_without_curve_is_refused_and_counted(cluster, client):
    before = client.cluster()
    with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
        dealer.linger = 0
        dealer.connect(cluster.endpoint)
        dealer.send_multipart([CLIENT_FRAME, b"1", msgspec.msgpack.encode({"type": "GetCluster"})])
        wait_until(lambda: client.cluster().refused_connections > before.refused_connections, "the refusal")
        assert not dealer.poll(0)


def test_long_frames_from_strangers_are_counted_and_not_held(cluster, client):
    before, memory = client.cluster().refused_connections, peak_memory(cluster.broker.pid)
    with contextlib.ExitStack() as stack:
        for _ in range(20):
            stranger = stack.enter_context(socket.create_connection(("127.0.0.1", cluster.port), timeout=30))
            with contextlib.suppress(ConnectionError):
                stranger.sendall(CURVE_GREETING + b"\x06" + struct.pack(">Q", 9 << 20) + bytes(8 << 20))
        wait_until(lambda: client.cluster().refused_connections >= before + 20, "the refusals")
    assert peak_memory(cluster.broker.pid) - memory < 16 << 20


def test_malformed_and_oversized_messages_are_counted_and_the_broker_goes_on(cluster, client):
    bodies = [b"", b"\xc1", b"\x91" * 100_000, msgspec.msgpack.encode({"type": "Submit", "key": 1})]
    messages = [[b"neither"], [CLIENT_FRAME], [CLIENT_FRAME, b"1", *in_frames(bytes(MAX_REQUEST_BYTES + 1))]]
    messages += [[*lead, *in_frames(body)] for body in bodies for lead in ([CLIENT_FRAME, b"1"], [WORKER_FRAME])]
    before = client.cluster().refused_messages
    with zmq.Context() as context, client_socket(context, cluster.token) as dealer:
        dealer.connect(cluster.endpoint)
        for message in messages:
            dealer.send_multipart(message)
        wait_until(lambda: client.cluster().refused_messages == before + len(messages), "each to be counted")
    assert output_of(client, submit_script(client, "print('still here')")) == b"still here\n"
    assert "Traceback" not in cluster.broker.stderr
