def any_at_work() -> bool:
    """Whether a thread that Python knows nothing of does anything but wait without a timeout."""
