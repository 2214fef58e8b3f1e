def address() -> int:
    """That of the dispatcher."""

def close(status: int, has_been_finalized: bool) -> None:
    """The rank has left its job, having failed with this exit status unless it is 0."""
