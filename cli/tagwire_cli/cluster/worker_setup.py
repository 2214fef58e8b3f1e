"""What `worker` and `join` share: how they find their broker, and how they log."""

import logging
import os

from tagwire_broker.api import home


def cluster_token(broker: str | None) -> str:
    """Beside its broker, a worker may be the first to need the token."""
    return home.find_token(create=home.find_broker(broker).is_local and not os.environ.get("TAGWIRE_TOKEN_FILE"))


def log_to_stderr(level: int, layout: str) -> None:
    logging.basicConfig(level=logging.WARNING, format=layout, datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("tagwire").setLevel(level)
