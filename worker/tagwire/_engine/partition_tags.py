"""The tags of partitioned requests. Each request has a range of them, above the program's own."""

from tagwire._native import headers
from tagwire_common.protocol.views import LAST_PREADY

TAGS_EACH = 1 << 32
MOST_PARTITIONS = 2**31 - 1
"""A request's tag of this number is that of its sender's wait for the last `Pready`."""
POST, COMPLETE = 1 << 62, (1 << 62) + 1
"""A window has no partitioned requests, and uses that context for the messages of these two calls."""


def name_of_part(context: int, tag: int) -> str | None:
    """What an envelope stands for, if its tag is one of these."""
    if not context & headers.PARTITIONED or tag < TAGS_EACH:
        return None
    if tag >= POST:
        return "Post" if tag == POST else "Complete"
    return LAST_PREADY if tag % TAGS_EACH == MOST_PARTITIONS else f"partition {tag % TAGS_EACH}"
