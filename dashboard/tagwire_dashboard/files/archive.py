"""Some of a job's results as one tar archive, whose length is known before it is made."""

import tarfile
from collections.abc import Iterator, Mapping

from tagwire_broker.client.results import JobResults
from tagwire_common.files.names import is_inside
from tagwire_common.protocol.files import PART_BYTES, Entry

_END = bytes(2 * tarfile.BLOCKSIZE)
_LATEST = 8**11 - 1  # What a header's field for the time holds.


class Archive:
    """Those of `entries` that are stored, within `folder`."""

    def __init__(self, results: JobResults, entries: Mapping[bytes, Entry], folder: str) -> None:
        self._results = results
        self._folder = folder
        self.entries = {name: entry for name, entry in entries.items() if entry.sha256 and is_inside(name)}
        sizes = (len(self._header(name, each)) + _size(each) + _padding(each) for name, each in self.entries.items())
        self.nbytes = sum(sizes) + len(_END)

    def parts(self) -> Iterator[bytes]:
        """As with one file, asking for more after the last part marks the files as fetched."""
        pending = bytearray()
        contents = self._results.contents(list(self.entries.values()))
        for name, entry in self.entries.items():
            pending += self._header(name, entry)
            for part in next(contents):
                pending += part
                if len(pending) >= PART_BYTES:
                    yield bytes(pending)
                    pending.clear()
            pending += bytes(_padding(entry))
        yield bytes(pending) + _END
        next(contents, None)

    def _header(self, name: bytes, entry: Entry) -> bytes:
        member = tarfile.TarInfo(f"{self._folder}/{_text(name)}")
        member.size, member.mode = _size(entry), entry.mode | 0o600
        member.mtime = int(entry.modified_at) if 0 <= entry.modified_at <= _LATEST else 0
        if entry.link:
            member.type, member.linkname = tarfile.SYMTYPE, _text(self._results.link_text(name, entry.link))
        return member.tobuf(tarfile.PAX_FORMAT, "utf-8")


def _text(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def _size(entry: Entry) -> int:
    return 0 if entry.link else entry.nbytes


def _padding(entry: Entry) -> int:
    return -_size(entry) % tarfile.BLOCKSIZE
