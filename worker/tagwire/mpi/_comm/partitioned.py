"""Making partitioned requests."""

from typing import Any

from tagwire import _constants as c
from tagwire._datatypes.arguments import integer
from tagwire._datatypes.specs import BufSpec, resolve
from tagwire._engine.partition_tags import MOST_PARTITIONS
from tagwire._errors import reraise
from tagwire._native.states import LARGEST_TAG
from tagwire._ops.partitioned import PartitionedReceive, PartitionedSend
from tagwire._progress.interrupts import uninterrupted
from tagwire.mpi._comm.base import CommBase
from tagwire.mpi._info import INFO_NULL, Info
from tagwire.mpi._requests.request import Prequest, persistent
from tagwire_common.errors import Error


@uninterrupted
class Partitions(CommBase):
    def Psend_init(self, buf: BufSpec, partitions: int, dest: int, tag: int = 0, info: Info = INFO_NULL) -> Prequest:
        """Returns a persistent request that sends `buf` in equal parts, each once `Pready` has named it.

        A count in `buf` is that of one part.
        """
        return self._partitioned_(PartitionedSend, buf, partitions, dest, tag)

    def Precv_init(
        self, buf: BufSpec, partitions: int, source: int = c.ANY_SOURCE, tag: int = c.ANY_TAG, info: Info = INFO_NULL
    ) -> Prequest:
        """Returns a persistent request that receives what a `Psend_init` sends. It needs a source and a tag."""
        return self._partitioned_(PartitionedReceive, buf, partitions, source, tag)

    def _partitioned_(self, kind: Any, buf: BufSpec, partitions: int, peer: int, tag: int) -> Prequest:
        comm, partitions, peer, tag = self._live_(), integer(partitions), integer(peer), integer(tag)
        if not c.PROC_NULL <= peer < comm.peer_count:
            raise comm.error(c.ERR_RANK, f"a partitioned request needs one of the {comm.peer_count} ranks, not {peer}")
        if not 0 <= tag <= LARGEST_TAG:
            raise comm.error(c.ERR_TAG, f"a partitioned request needs a tag from 0 to {LARGEST_TAG}, not {tag}")
        if not 0 < partitions <= MOST_PARTITIONS:
            raise comm.error(c.ERR_ARG, f"a request has 1 to {MOST_PARTITIONS} partitions, not {partitions}")
        data = resolve(b"", False) if peer == c.PROC_NULL else resolve(buf, kind is PartitionedReceive, partitions)
        try:
            return persistent(kind(comm.core, comm, data, partitions, comm.destination(peer), tag))
        except Error as cause:
            reraise(comm.translate(cause), cause)
