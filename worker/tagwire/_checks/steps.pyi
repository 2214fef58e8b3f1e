from tagwire_common.protocol.observations import Steps

def start(size: int) -> None:
    """For a job of that many ranks."""

def taken() -> Steps: ...
