"""The address on which peers reach this worker's ranks, and the ports that they listen on. IPv4 only."""

import errno
import socket
from collections.abc import Iterable, Iterator

from tagwire_common.system.loopback import is_loopback

LOOPBACK = "127.0.0.1"
_EVERY_INTERFACE = "0.0.0.0"


def address_towards(host: str) -> str:
    """The local address that the kernel would use to reach `host`. Nothing is sent."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((host, 9))
        address: str = probe.getsockname()[0]
        return address


def interface_for(host: str) -> str:
    """Where to bind so as to be reached as `host`, which may belong to a NAT or be a name only others can resolve."""
    try:
        with socket.socket() as probe:
            probe.bind((host, 0))
            address: str = probe.getsockname()[0]
    except OSError:
        return _EVERY_INTERFACE
    # Debian resolves a machine's own name to 127.0.1.1.
    return _EVERY_INTERFACE if is_loopback(address) and not is_loopback(host) else address


def parse_host(text: str) -> str:
    if text == _EVERY_INTERFACE or not text.isascii() or not text.translate(str.maketrans("", "", ".-_")).isalnum():
        raise ValueError(f"{text!r} is not a host name or an IPv4 address that peers could connect to")
    return text


def parse_port_range(text: str, needed: int) -> range:
    first, _, last = text.partition("-")
    if not (first.isdecimal() and last.isdecimal() and 0 < int(first) <= int(last) <= 65535):
        raise ValueError(f"{text!r} is not a range of ports such as 7800-7899")
    ports = range(int(first), int(last) + 1)
    if len(ports) < needed:
        raise ValueError(f"--port-range {text} has {len(ports)} port(s), and {needed} ranks need one each")
    return ports


class Network:
    def __init__(self, advertise: str | None = None, ports: range | None = None) -> None:
        self.host = advertise or LOOPBACK
        self._fixed = advertise is not None
        self._ports = ports

    def face(self, broker_host: str) -> None:
        """Takes the address that leads to the broker, as its other workers can most likely reach that too."""
        if not self._fixed:
            self.host = address_towards(broker_host)

    def listen(self, count: int, peer_hosts: Iterable[str]) -> list[tuple[socket.socket, str]]:
        """Listening sockets and their endpoints."""
        host = self.host
        if is_loopback(host) and not self._fixed:
            host = next((address_towards(peer) for peer in peer_hosts if not is_loopback(peer)), host)
        interface = interface_for(host)
        ports = iter(self._ports or [0] * count)
        listeners: list[socket.socket] = []
        try:
            for _ in range(count):
                listeners.append(self._listen_on_any(interface, ports))
        except OSError:
            for listener in listeners:
                listener.close()
            raise
        return [(listener, f"tcp://{host}:{listener.getsockname()[1]}") for listener in listeners]

    def _listen_on_any(self, interface: str, ports: Iterator[int]) -> socket.socket:
        for port in ports:
            try:
                return socket.create_server((interface, port), backlog=socket.SOMAXCONN)
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
        among = f"in --port-range {self._ports[0]}-{self._ports[-1]}" if self._ports else f"of {interface}"
        raise OSError(errno.EADDRINUSE, f"every port {among} is in use, and each rank needs one")
