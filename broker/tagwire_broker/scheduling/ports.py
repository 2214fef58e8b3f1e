"""A job's ports, at which groups of its ranks meet, and the names under which they are published."""

from collections.abc import Callable, Container

from tagwire_broker.scheduling.record import Record
from tagwire_common.protocol import requests
from tagwire_common.protocol.requests import MOST_NAMES, Answer, Meet, Refusal

Asker = tuple[int, int]
"""A rank, and the number of its request."""
PortCall = (
    requests.OpenPort
    | requests.ClosePort
    | Meet
    | requests.Withdraw
    | requests.Publish
    | requests.Unpublish
    | requests.Lookup
)


class _Refused(Exception):
    def __init__(self, refusal: Refusal, why: str) -> None:
        super().__init__(why)
        self.refusal = refusal


class Ports:
    """Those who wait at a port are not stored: their workers repeat the requests to a broker that has restarted."""

    def __init__(self, record: Record, answer: Callable[[Answer], None]) -> None:
        self._record = record
        self._answer = answer
        self._waiting: dict[Asker, Meet] = {}

    def handle(self, asker: Asker, call: PortCall) -> None:
        try:
            if isinstance(call, Meet):
                self._meet(asker, call)
            else:
                self._answer(Answer(*asker, text=self._carry_out(asker, call)))
        except _Refused as error:
            self._answer(Answer(*asker, error.refusal, str(error)))

    def rank_ended(self, rank: int) -> None:
        self._waiting = {asker: meet for asker, meet in self._waiting.items() if asker[0] != rank}
        if ports := {port for port, owner in self._record.ports.items() if owner == rank}:
            self._close(ports, f"rank {rank} has ended")
            self._record.services = {name: port for name, port in self._record.services.items() if port not in ports}

    def _carry_out(self, asker: Asker, call: PortCall) -> str:
        record, (rank, number) = self._record, asker
        match call:
            case requests.OpenPort():
                if len(record.ports) >= MOST_NAMES:
                    raise _Refused("port", f"a job can have at most {MOST_NAMES:,} ports open")
                record.ports[port := requests.port_name(record.id, rank, number)] = rank
                return port
            case requests.ClosePort(port):
                self._close([self._open(port)], f"rank {rank} has closed it")
            case requests.Withdraw(earlier) if self._waiting.pop((rank, earlier), None):
                self._answer(Answer(rank, earlier, "port", requests.INTERRUPTED))
            case requests.Publish(service, port):
                if service in record.services:
                    raise _Refused("service", f"the service {service!r} has been published already")
                if len(record.services) >= MOST_NAMES:
                    raise _Refused("service", f"a job can have at most {MOST_NAMES:,} services published")
                record.services[service] = port
            case requests.Unpublish(service, port):
                if record.services.get(service) != port:
                    raise _Refused("service", f"the service {service!r} is not published for the port {port!r}")
                del record.services[service]
            case requests.Lookup(service):
                if service not in record.services:
                    raise _Refused("name", f"no rank of this job has published the service {service!r}")
                return record.services[service]
        return ""

    def _meet(self, asker: Asker, call: Meet) -> None:
        self._open(call.port)
        for other, theirs in self._waiting.items():
            if theirs.port == call.port and theirs.accepts != call.accepts:
                if not set(theirs.members).isdisjoint(call.members):
                    raise _Refused("port", "a rank cannot be in both the group that accepts and the one that connects")
                del self._waiting[other]
                key = f"{other[0]}/{other[1]}"
                self._answer(Answer(*other, text=key, members=call.members))
                self._answer(Answer(*asker, text=key, members=theirs.members))
                return
        self._waiting[asker] = call

    def _open(self, port: str) -> str:
        job = requests.job_of_port(port)
        if job is None:
            raise _Refused("port", f"{port!r} is not the name of a port; Open_port gives one")
        if job != self._record.id:
            raise _Refused(
                "port",
                f"the port {port} belongs to another job, and only the processes of one job can connect; "
                "start both programs in one job, or have one spawn the other",
            )
        if port not in self._record.ports:
            raise _Refused("port", f"the port {port} has been closed, or its rank has ended")
        return port

    def _close(self, ports: Container[str], why: str) -> None:
        self._record.ports = {port: rank for port, rank in self._record.ports.items() if port not in ports}
        for asker, meet in list(self._waiting.items()):
            if meet.port in ports:
                del self._waiting[asker]
                self._answer(Answer(*asker, "port", f"nobody will meet this call at the port {meet.port}: {why}"))
