"""What an operator can change."""

from typing import NamedTuple


class Settings(NamedTuple):
    failure_timeout: float = 10.0
    """The longest partition, in seconds, that is forgiven."""
    log_limit: int = 4 << 30
    """Bytes kept of each job's output: its beginning, and the latest."""
    trace_limit: int = 128 << 20
    """The same, for each rank's trace."""
    keep_days: float = 30.0
    keep_jobs: int = 50_000
    keep_bytes: int = 10 << 30
    """Finished jobs are deleted, oldest first, while they exceed any of these three. Those with an only copy of some
    result neither count nor go.
    """
    result_limit: int = 8 << 30
    """Bytes taken of the files that a job leaves on each worker."""
