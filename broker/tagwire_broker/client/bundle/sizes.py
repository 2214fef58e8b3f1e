"""The limits on a bundle, which are checked as each file is found: a folder may hold far more than could be listed."""

import heapq
from pathlib import PurePosixPath

from tagwire_broker.api.errors import Rejected
from tagwire_broker.api.limits import MAX_BUNDLE_BYTES, MAX_BUNDLE_FILES

_LARGEST_NAMED = 5
_ADVICE = "have git ignore what the job does not need, or put it where the workers can read it"


class Sizes:
    def __init__(self) -> None:
        self._sizes: dict[PurePosixPath, int] = {}
        self._total = 0

    def remove(self, name: PurePosixPath) -> None:
        self._total -= self._sizes.pop(name, 0)

    def add(self, name: PurePosixPath, nbytes: int) -> None:
        self._total += nbytes - self._sizes.get(name, 0)
        self._sizes[name] = nbytes
        if len(self._sizes) > MAX_BUNDLE_FILES:
            raise Rejected(f"with {name}, the bundle would be over the limit of {MAX_BUNDLE_FILES} files; {_ADVICE}")
        if self._total > MAX_BUNDLE_BYTES:
            largest = heapq.nlargest(_LARGEST_NAMED, self._sizes, key=self._sizes.__getitem__)
            listing = "".join(f"\n  {self._sizes[each] / 2**20:9.1f} MiB  {each}" for each in largest)
            raise Rejected(
                f"the bundle would be {self._total / 2**20:.1f} MiB or more, over the limit of "
                f"{MAX_BUNDLE_BYTES >> 20} MiB; {_ADVICE}. Its largest files so far:{listing}"
            )
