"""Ports, names and Join."""

import pytest

from support.spawning import family


@pytest.mark.parametrize("route", ["auto", "zmq", "mixed"])
def test_siblings_find_each_other_by_name(run_job, route):
    parents = """
        if world.rank == 0:
            spawn(2, "server").recv()
            spawn(3, "client")
    """
    children = """
        if sys.argv[1] == "server":
            port = None
            if world.rank == 1:
                MPI.Publish_name("adder", port := MPI.Open_port())
                parent.send("published", 0)
            other = world.Accept(port, root=1)
        else:
            other = world.Connect(MPI.Lookup_name("adder"))
        merged = other.Merge()
        print(other.remote_size, merged.allreduce(1))
    """
    assert sorted(run_job(family(parents, children), 2, transport=route).lines) == ["2 5"] * 3 + ["3 5"] * 2


def test_a_server_takes_its_clients_one_by_one(run_job):
    source = """
        port = world.bcast(MPI.Open_port() if world.rank == 0 else None)
        if world.rank:
            alone.Connect(port).send(world.rank, 0)
        else:
            print(sorted(alone.Accept(port).recv() for _ in range(3)))
    """
    assert run_job(family(source), 4).lines == ["[1, 2, 3]"]


def test_a_port_of_another_job_is_refused(start_job, run_job):
    server = start_job(family("print(MPI.Open_port()); time.sleep(600)"), 1)
    server.wait_for("\n")
    lines = run_job(family(f"print(refusal(world.Connect, {server.stdout.strip()!r}))"), 2).lines
    assert len(lines) == 2 and all("ERR_PORT" in line and "belongs to another job" in line for line in lines)


@pytest.mark.parametrize(("ending", "words"), [("MPI.Close_port(port)", "closed"), ("pass", "ended")])
def test_a_client_does_not_wait_at_a_port_that_is_gone(run_job, ending, words):
    source = f"""
        port = world.bcast(MPI.Open_port() if world.rank == 0 else None)
        if world.rank:
            print(refusal(alone.Connect, port))
        else:
            time.sleep(0.5); {ending}
    """
    [line] = run_job(family(source), 2).lines
    assert "ERR_PORT" in line and words in line


def test_a_name_is_free_again_when_its_server_has_ended(run_job):
    parents = """
        spawn().recv()
        while True:
            try:
                MPI.Publish_name("server", MPI.Open_port())
                break
            except MPI.Exception:
                time.sleep(0.01)
        print(refusal(world.Connect, ""))
    """
    children = 'MPI.Publish_name("server", MPI.Open_port()); parent.send(0, 0)'
    assert "ERR_PORT" in run_job(family(parents, children), 1).stdout


def test_a_revocation_ends_an_accept(run_job):
    source = """
        comm = world.Dup()
        if world.rank:
            world.recv(); time.sleep(0.3); comm.Revoke()
        else:
            port = MPI.Open_port(); world.send(0, 1); print(refusal(comm.Accept, port).split(":")[0])
    """
    assert run_job(family(source), 2).lines == ["MPI_ERR_REVOKED"]


def test_an_interrupted_accept_leaves_the_port(run_job):
    source = """
        port = world.bcast(MPI.Open_port() if world.rank == 0 else None)
        if world.rank == 0:
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            try:
                alone.Accept(port)
            except KeyboardInterrupt:
                MPI.Close_port(MPI.Open_port())  # The broker has heard of the interruption by now.
        world.Barrier()
        print(alone.Connect(port).sendrecv("client", 0) if world.rank else alone.Accept(port).sendrecv("server", 0))
    """
    assert sorted(run_job(family(source), 2).lines) == ["client", "server"]


@pytest.mark.parametrize(
    ("n", "source", "words"),
    [
        (1, "alone.Accept(MPI.Open_port())", "rank 0 waits at a port for some rank to call Connect"),
        (2, "world.rank or alone.Accept(MPI.Open_port())", "every other rank of the job has exited"),
        (2, "alone.Connect(world.bcast(MPI.Open_port()))", "Connect at a port, for any rank's Accept"),
        (3, "world.Accept(MPI.Open_port())", "rank 0 waits at a port for some rank to call Connect"),
    ],
)
def test_waiting_at_a_port_in_vain_is_a_deadlock(run_job, n, source, words):
    assert words in " ".join(run_job(family(source), n, check=False).check(123).stderr.split())


JOIN = """
    import socket
    listener = socket.create_server(("127.0.0.1", 0))
    address = world.bcast(listener.getsockname())
    link = socket.create_connection(address, timeout=60) if world.rank else listener.accept()[0]
"""


def test_join_leaves_the_socket_as_it_was(run_job):
    source = f"""{JOIN}
    comm = MPI.Comm.Join(link.fileno())
    link.sendall(b"after")
    print(comm.remote_size, comm.sendrecv(world.rank, 0), link.recv(5).decode())
    """
    assert sorted(run_job(family(source), 2).lines) == ["1 0 after", "1 1 after"]


def test_join_refuses_another_job(run_job, start_job):
    listen = """
        import socket
        listener = socket.create_server(("127.0.0.1", 0))
        print(listener.getsockname()[1])
        link = listener.accept()[0]
        print(refusal(MPI.Comm.Join, link.fileno()))
    """
    server = start_job(family(listen), 1)
    server.wait_for("\n")
    dial = f"""
        import socket
        link = socket.create_connection(("127.0.0.1", {int(server.stdout)}))
        print(refusal(MPI.Comm.Join, link.fileno()))
    """
    assert "two processes of one job" in run_job(family(dial), 1).stdout
    assert "ERR_PORT" in server.wait().check().stdout
