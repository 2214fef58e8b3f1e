"""The limits of every job, however it is started."""

MAX_RANKS = 65535
"""Of one job, with all that it has ever spawned. Each has its words in every rank's telemetry."""
MAX_LOCAL_RANKS = 4096
"""Of one job on one worker. A rank's bitmap of ready rings has a bit for each."""
MAX_SLOTS = 65535
"""Of one worker."""

DEFAULT_EAGER_LIMIT = 64 << 10
DEFAULT_RECEIVE_BUDGET = 256 << 20
"""These two also hold in a process that no launcher started, which does not load `job_options`."""
