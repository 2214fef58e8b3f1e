"""Where the broker reports what happens."""

from collections.abc import Mapping

from tagwire_broker.api.models import Job
from tagwire_broker.diagnosis.report import Diagnosis
from tagwire_broker.scheduling.record import Record
from tagwire_common.protocol.messages import Output, Register, TraceBatch
from tagwire_common.protocol.views import Telemetry


class Archive:
    """This one keeps nothing, which is all that `tagwire run` needs."""

    def submitted(self, record: Record, key: str | None, fingerprint: str | None) -> None:
        """Makes the job durable, or raises, and then there is no job."""

    def changed(self, record: Record) -> None: ...

    def has_state_of(self, job: str) -> bool:
        """Whether the job's latest change, or its end, is durable."""
        return True

    def store_output_of(self, job: str) -> bool:
        """Makes the job's output so far durable, or returns False."""
        return True

    def launched(self, record: Record) -> None: ...

    def produced(self, job: str, message: Output | TraceBatch) -> None: ...

    def measured(self, record: Record, telemetry: Mapping[int, Telemetry]) -> None: ...

    def finished(self, job: Job, report: Diagnosis) -> None: ...

    def worker_joined(self, offer: Register) -> None: ...

    def worker_left(self, name: str, lost: str) -> None: ...

    def job(self, job: str) -> Job | None:
        return None
