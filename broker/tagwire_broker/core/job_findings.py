"""Gathers what a job's ranks observe, and makes its mistakes and its profile of that."""

from msgspec.structs import replace

from tagwire_broker.diagnosis import checks
from tagwire_broker.diagnosis.profile import profile_of
from tagwire_broker.diagnosis.report import Diagnosis, Finding
from tagwire_broker.scheduling.record import Record
from tagwire_common.protocol.messages import CollectivesCalled, RankExited, RankSnapshot
from tagwire_common.protocol.observations import Observations
from tagwire_common.system.containment import contained


class JobFindings:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._logs = checks.CollectiveLogs()
        self._readings: dict[int, RankSnapshot | RankExited] = {}
        self._final: list[Finding] | None = None

    def take_reading(self, reading: RankSnapshot | RankExited) -> None:
        """Most snapshots come without observations, and a rank's exit is its last word."""
        known = self._readings.get(reading.rank)
        if not isinstance(known, RankExited):
            observations = reading.observations or (known.observations if known else None)
            self._readings[reading.rank] = replace(reading, observations=observations)

    def forget(self, rank: int) -> None:
        """Unless it has made a mistake."""
        reading = self._readings.get(rank)
        if reading and not (reading.observations and reading.observations.mistakes):
            del self._readings[rank]

    def take_collectives(self, called: CollectivesCalled) -> None:
        with contained("compare a job's collectives"):
            for log in called.logs:
                self._logs.add(called.rank, log)

    def note_outage(self) -> None:
        """A worker has had to register again, and what it sent meanwhile is lost."""
        self._logs.is_whole = False

    def final_mistakes(self) -> list[Finding]:
        """For a job whose ranks have all ended."""
        if self._final is None:
            record, self._final = self._record, []
            ran_its_course = record.stop is None and not record.deaths and not record.revoked
            readings = self._readings.values() if ran_its_course else ()
            exits = record.unstopped(each for each in readings if isinstance(each, RankExited))
            with contained("list a job's mistakes"):
                self._final = checks.at_the_end(self._observed(), self._logs, exits, record.spec.options.check)
        return self._final

    def add_to(self, report: Diagnosis, is_final: bool = False) -> Diagnosis:
        """In place of any that it has from earlier."""
        with contained("add mistakes and a profile to a report"):
            mistakes = self.final_mistakes() if is_final else checks.so_far(self._observed(), self._logs)
            report = replace(report, findings=[*(each for each in report.findings if not each.is_mistake), *mistakes])
            report = replace(report, profile=profile_of(self._readings, self._record.spec.options.profile))
        return report

    def _observed(self) -> dict[int, Observations]:
        return {rank: each.observations for rank, each in self._readings.items() if each.observations}
