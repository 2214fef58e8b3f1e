class Log:
    context: int
    name: str
    size: int
    group: int
    first: int
    calls: dict[tuple[int, int, int, int, bool, str], int]
    """The index of each distinct call: its site, operation with root, sizes, element, blocking and reduction."""
    order: bytearray

is_whole: bool

def take() -> list[Log]:
    """What has been logged since the last call."""
