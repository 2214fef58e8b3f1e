"""What an operator can change."""

from typing import NamedTuple


class Settings(NamedTuple):
    failure_timeout: float = 10.0
    """The longest partition, in seconds, that is forgiven."""
    log_limit: int = 16 << 20
    """Bytes kept of each rank's output: the first half of this, and the latest."""
    trace_limit: int = 128 << 20
    keep_days: float = 30.0
    keep_jobs: int = 50_000
    keep_bytes: int = 10 << 30
    """Finished jobs are deleted, oldest first, while any of these three is exceeded."""
