"""The errors that the client raises."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tagwire_common.errors import Error

if TYPE_CHECKING:
    from pathlib import Path

_PROBLEMS_SHOWN = 20


class BrokerError(Error):
    """The base of the client's errors."""


class Unreachable(BrokerError):
    """No broker answered in time."""


class Unauthorized(BrokerError):
    """The token is missing or wrong."""


class NoSuchJob(BrokerError):
    """No job's id starts that way."""


class AmbiguousJob(BrokerError):
    """Several jobs' ids start that way."""


class Rejected(BrokerError):
    """The request is invalid or over a limit. Nothing was changed."""


class StoreError(BrokerError):
    """The job store cannot be opened or written."""


class FetchIncomplete(BrokerError):
    """Some of a job's results were not fetched. `problems` has a sentence for each, and `fetched` has the rest."""

    def __init__(self, job: str, problems: Sequence[str] = (), fetched: "Sequence[Path]" = ()) -> None:
        super().__init__(job)
        self.problems = list(problems)
        self.fetched = list(fetched)

    def __str__(self) -> str:
        lines = self.problems[:_PROBLEMS_SHOWN]
        if more := len(self.problems) - len(lines):
            lines.append(f"and {more:,} more")
        return "\n  ".join([f"not all the results of job {self.args[0]} were fetched:", *lines])
