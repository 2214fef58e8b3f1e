"""Addresses as people write them."""

from typing import NamedTuple

from tagwire_broker.api.errors import Rejected
from tagwire_common.system.loopback import is_loopback

DEFAULT_PORT = 7700


class Address(NamedTuple):
    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Takes `HOST`, `HOST:PORT` or `[IPV6]:PORT`, with or without `tcp://`."""
        rest = text.strip().removeprefix("tcp://").removesuffix("/")
        host, colon, port = rest.rpartition(":")
        if not colon or (":" in host and not host.endswith("]")):
            host, port = rest, str(DEFAULT_PORT)
        host = host.removeprefix("[").removesuffix("]")
        plain = host.isascii() and all(each.isalnum() or each in "._-:%" for each in host)
        if not (host and plain and port.isascii() and port.isdigit() and int(port[:6]) < 1 << 16):
            raise Rejected(f"{text!r} is not a broker's address; write it as HOST or HOST:PORT")
        return cls(host, int(port))

    @property
    def endpoint(self) -> str:
        return f"tcp://{self}"

    @property
    def is_local(self) -> bool:
        return is_loopback(self.host)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
