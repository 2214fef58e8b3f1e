"""What C code sees of our objects, against mpi4py on MPICH. It also has calls that Open MPI lacks."""

import json

import pytest

from conformance import oracle
from support.processes import Process

PROGRAM = """
import ctypes, json
from mpi4py import MPI

def first_field(value, length):
    return ctypes.string_at(id(value) + object.__basicsize__, length).hex()

def status_of(call, *arguments):
    status = MPI.Status()
    status.source, status.tag, status.count = 5, 6, 8
    return call(*arguments, status if "any" in call.__name__ else [status]), status.source, status.tag, status.count

found = {name: getattr(MPI, name) for name in dir(MPI) if name.isupper() and getattr(MPI, name)}
constants = {name: int(value) for name, value in found.items() if isinstance(value, int)}
handles = {name: [value.py2f(), first_field(value, 4)] for name, value in found.items() if hasattr(value, "py2f")}
status = MPI.Status()
status.source, status.tag, status.error, status.count, status.cancelled = 1, 2, 3, 5 << 32 | 7, True
made = MPI.COMM_WORLD.Dup()
Request = MPI.Request
print(json.dumps({
    "constants": constants,
    "handles": handles,
    "status": [first_field(status, 20), bytes(status.tomemory()).hex(), status.py2f()],
    "sizes": [MPI._sizeof(kind) for kind in (MPI.Status, MPI.Comm, MPI.Datatype, MPI.Request, MPI.Op)],
    "a made handle": made.py2f().to_bytes(4, "little", signed=True).hex() == first_field(made, 4),
    "null requests": [
        status_of(call, requests)
        for call in (Request.Get_status_all, Request.Get_status_any, Request.Get_status_some)
        for requests in ([], [Request()], [MPI.COMM_SELF.Recv_init(bytearray(1))])
    ],
}))
"""
OUR_OWN = {"VERSION", "SUBVERSION", "UNWEIGHTED", "WEIGHTS_EMPTY"}
"""The version is the implementation's, and the other two are addresses in MPICH."""
OUR_OWN |= {"ERR_ABI", "ERR_PROC_FAILED", "ERR_PROC_FAILED_PENDING", "ERR_REVOKED"}  # mpi4py's build lacks these.


@pytest.mark.timeout(600)  # It may have to install MPICH.
def test_constants_handles_and_statuses_are_mpichs(run_job):
    tools = oracle.environment(oracle.MPICH_PINS) / "bin"
    with Process([tools / "mpiexec", "-n", 1, tools / "python", "-c", PROGRAM]) as process:
        theirs = json.loads(process.wait().check().stdout)
    ours = json.loads(run_job(PROGRAM, 1).stdout)
    for table in ("constants", "handles"):
        own, real = ours.pop(table), theirs.pop(table)
        shared = own.keys() & real.keys() - OUR_OWN
        assert len(shared) > 80
        assert {name: (own[name], real[name]) for name in shared if own[name] != real[name]} == {}
    assert ours == theirs
