"""Corners on which Open MPI and MPICH agree, and that few programs visit."""

import contextlib
import io

import numpy as np
from mpi4py import MPI
from mpi4py.util import dtlib
from recording import case, main, outcome

RANKS = (1,)

comm = MPI.COMM_SELF


@case
def a_tuple_of_statuses():
    results = []
    for name in ("Waitall", "Testall", "Waitsome", "waitall", "testsome"):
        for length in range(4):
            requests = [comm.isend("a", 0), comm.irecv(source=0)]
            statuses = tuple(MPI.Status() for _ in range(length))
            results.append((outcome(getattr(MPI.Request, name), requests, statuses), statuses[1:]))
            MPI.Request.Waitall(requests)
    return results


@case
def attribute_callbacks_that_raise():
    results = []
    for failure in (KeyError(1), MPI.Exception(MPI.ERR_RANK)):

        def fail(*_, failure=failure):
            raise failure

        for kind, base in [(MPI.Comm, comm), (MPI.Datatype, MPI.INT)]:
            with contextlib.redirect_stderr(io.StringIO()):
                copied, deleted = kind.Create_keyval(copy_fn=fail), kind.Create_keyval(delete_fn=fail)
                first, second = base.Dup(), base.Dup()
                first.Set_attr(copied, 1)
                second.Set_attr(deleted, 1)
                results += [outcome(first.Dup), outcome(second.Delete_attr, deleted), second.Get_attr(deleted)]
                results += [outcome(second.Set_attr, deleted, value) for value in (2, 3)]
                results += [second.Get_attr(deleted), outcome(second.Free), bool(second)]
    return results


@case
def packed_records():
    nested = [("a", "b"), ("n", [("x", "d"), ("y", "b")], (2,))]
    spaced = {"names": ["a", "b"], "formats": ["i", "d"], "offsets": [4, 16], "itemsize": 40}
    made = [dtlib.from_numpy_dtype(np.dtype(form)) for form in ("b,d", "d,b", "i,i", nested, spaced)]
    return [(each.extent, each.size, str(dtlib.to_numpy_dtype(each))) for each in made]


@case
def every_bad_specification_raises_the_same_class():
    data = np.zeros(12, "i")
    counts = [None, 2, -1, 2.5, "2", (2, 1), (2, -1), (2, 99), (1, 2, 3), [1], MPI.INT]
    types = [None, MPI.INT, "i", "zz", 4, MPI.DATATYPE_NULL, MPI.INT.Create_contiguous(3).Commit()]
    specifications = [[], [data], [data] * 5, *([data, each] for each in counts + types)]
    specifications += [[holder, count, kind] for holder in (data, 7, "text") for count in counts for kind in types]
    found = {}
    for number, specification in enumerate(specifications):
        request = outcome(comm.Send_init, specification, 0)
        found[number] = request if isinstance(request, str) else request.Free()
    return found


if __name__ == "__main__":
    main()
