from collections.abc import Generator, Sequence
from typing import Any

from tagwire._engine.operation import Operation
from tagwire._progress.communicator import Communicator
from tagwire._progress.teams import Routine

def run(
    comm: Communicator, work: Routine | Generator[Sequence[Operation], None, Any], name: str, op: object = None
) -> Any:
    """Returns its value. `op` is the function of a reduction of objects."""
