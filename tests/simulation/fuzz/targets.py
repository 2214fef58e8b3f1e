"""Each target takes any bytes, and raises only if it has found a bug."""

from simulation.fuzz.control_targets import link, rank, requests
from simulation.fuzz.wire_targets import frames, one_sided, packets

TARGETS = {target.__name__: target for target in (frames, one_sided, packets, requests, link, rank)}
