from tagwire._engine.engine import Engine
from tagwire_common.protocol.views import Caught

def watch(engine: Engine) -> None: ...
def latest() -> list[Caught]:
    """Oldest first, and without their lines' source."""
