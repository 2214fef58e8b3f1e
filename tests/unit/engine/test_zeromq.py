"""What the transports take for granted about ZeroMQ. A failure here means that a new libzmq behaves differently."""

import select

import pytest
import zmq


@pytest.fixture
def make():
    """Sockets that give up after ten seconds."""
    context, sockets = zmq.Context(), []

    def socket(kind, **options):
        sockets.append(context.socket(kind))
        for name, value in {"rcvtimeo": 10_000, "sndtimeo": 10_000, **options}.items():
            setattr(sockets[-1], name, value)
        return sockets[-1]

    yield socket
    context.destroy(linger=0)


def connect(dealer, router):
    dealer.connect(f"tcp://127.0.0.1:{router.bind_to_random_port('tcp://127.0.0.1')}")


def test_a_router_drops_what_it_cannot_route_unless_told_otherwise(make):
    make(zmq.ROUTER).send_multipart([b"nobody", b"lost"])
    with pytest.raises(zmq.ZMQError) as raised:
        make(zmq.ROUTER, router_mandatory=True).send_multipart([b"nobody", b"refused"])
    assert raised.value.errno == zmq.EHOSTUNREACH


def test_the_descriptor_signals_an_edge_and_not_a_waiting_message(make):
    router, dealer = make(zmq.ROUTER), make(zmq.DEALER)
    connect(dealer, router)
    dealer.send(b"waiting")
    assert router.poll(10_000)
    assert router.events & zmq.POLLIN
    assert select.select([router.fileno()], [], [], 0)[0] == []


def test_the_size_limit_bounds_a_frame_and_not_a_message(make):
    router, dealer = make(zmq.ROUTER, maxmsgsize=1000), make(zmq.DEALER)
    connect(dealer, router)
    dealer.send_multipart([bytes(900)] * 10)
    assert len(router.recv_multipart()) == 11
    ends = router.get_monitor_socket(zmq.EVENT_DISCONNECTED)
    dealer.send(bytes(1001))
    assert ends.poll(10_000)
    assert not router.poll(0)


def test_curve_alone_admits_anybody_who_knows_the_public_key(make):
    (server_public, server_secret), (public, secret) = zmq.curve_keypair(), zmq.curve_keypair()
    router = make(zmq.ROUTER, curve_server=True, curve_secretkey=server_secret)
    dealer = make(zmq.DEALER, curve_serverkey=server_public, curve_publickey=public, curve_secretkey=secret)
    connect(dealer, router)
    dealer.send(b"let in")
    assert router.recv_multipart()[1] == b"let in"


def test_without_a_high_water_mark_a_send_never_blocks(make):
    router, dealer = make(zmq.ROUTER, rcvhwm=0), make(zmq.DEALER, sndhwm=0)
    connect(dealer, router)
    for number in range(20_000):
        dealer.send(b"%d" % number, zmq.DONTWAIT)
    assert [int(router.recv_multipart()[1]) for _ in range(20_000)] == list(range(20_000))
