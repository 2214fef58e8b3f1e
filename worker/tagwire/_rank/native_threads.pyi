def any_at_work() -> bool:
    """Whether a thread that Python knows nothing of is computing, or waiting for the disk or for time to pass."""
