"""The broker as a process of its own."""

import contextlib
import logging
import signal
import socket
from collections.abc import Callable
from pathlib import Path

from tagwire_broker.api import home
from tagwire_broker.api.addresses import Address
from tagwire_broker.api.errors import BrokerError
from tagwire_broker.core.settings import Settings
from tagwire_broker.service import Service
from tagwire_broker.service.metrics import BrokerMetrics
from tagwire_common.errors import Error
from tagwire_common.system.loop import Loop
from tagwire_common.system.machine import explain, raise_descriptor_limit

log = logging.getLogger("tagwire.broker")

_FEWEST_DESCRIPTORS = 64
_SHORTEST_GOOD_TOKEN = 20
_EVERY_INTERFACE = ("0.0.0.0", "::")


def serve(
    address: Address, metrics_port: int, store: Path, settings: Settings, on_ready: Callable[[str], object]
) -> None:
    """Returns after SIGTERM or SIGINT."""
    _claim_descriptors()
    token = home.find_token(create=True)
    if len(token) < _SHORTEST_GOOD_TOKEN:
        log.warning("the token is short enough to guess; use %d random characters or more", _SHORTEST_GOOD_TOKEN)
    with contextlib.ExitStack() as resources:
        loop = Loop(on_error=lambda error: log.error("internal error; the broker goes on", exc_info=error))
        resources.callback(loop.close)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, loop.stop)
        service = Service(loop, address, token, store_path=store, settings=settings)
        resources.callback(service.close)
        everywhere = address.host in _EVERY_INTERFACE
        try:
            metrics = BrokerMetrics(service.statistics, address.host, metrics_port)
        except (Error, OSError) as error:
            problem = f"the broker cannot serve /metrics on {Address(address.host, metrics_port)}: {explain(error)}"
            raise BrokerError(f"{problem}; choose another port with --metrics-port") from None
        resources.callback(metrics.close)
        service.handlers.metrics_address = str(Address(_own_address() if everywhere else address.host, metrics.port))
        bound = Address.parse(service.address)
        try:
            local = bound._replace(host="127.0.0.1") if everywhere else bound
            if not resources.enter_context(home.recording_broker(local, store)):
                log.warning("another broker runs from %s; set TAGWIRE_BROKER=%s to use this one", home.home(), local)
        except OSError as error:
            log.warning("commands here will need TAGWIRE_BROKER: cannot record the broker's address: %s", error)
        log.info("keeping jobs in %s; metrics at http://%s/metrics", store, service.handlers.metrics_address)
        on_ready(service.address)
        loop.run_forever()
    if service.fatal:
        raise service.fatal


def _claim_descriptors() -> None:
    if (allowed := raise_descriptor_limit()) < _FEWEST_DESCRIPTORS:
        raise BrokerError(
            f"too few file descriptors: the limit on open files is {allowed}, and the broker needs "
            f"{_FEWEST_DESCRIPTORS}, then one for each worker and client; raise it with `ulimit -n`"
        )


def _own_address() -> str:
    try:
        return socket.gethostbyname(socket.gethostname())
    except OSError:
        return socket.gethostname()
