"""The calls of inter-communicators and sessions, in the format of call_table.py. Each group has one rank."""

from contextlib import contextmanager

# The arguments before the root, for 8 bytes.
ROOTED = {"Bcast": "a", "Gather": "a, b", "Gatherv": "a, [b, one]", "Scatter": "a, b", "Scatterv": "[a, one], b"}
ROOTLESS = {
    "Barrier": "",
    **dict.fromkeys(["Allgather", "Alltoall", "Allreduce", "Reduce_scatter_block"], "a, b"),
    "Allgatherv": "a, [b, one]",
    "Alltoallv": "[a, one], [b, one]",
    "Alltoallw": "[a, one, [0], doubles[:1]], [b, one, [0], doubles[:1]]",
    "Reduce_scatter": "a, b, one",
}


def _statements(text):
    return [(line.strip(), line.strip()) for line in text.strip().splitlines()]


def _intercomms():
    yield "Send and Recv", "inter.Send(a, 0); inter.Recv(b, 0)", "inter.Recv(b, 0); inter.Send(a, 0)"
    rooted = {name: f"{arguments}, root" for name, arguments in (ROOTED | {"Reduce": "a, b, MPI.SUM"}).items()}
    for name, arguments in (rooted | ROOTLESS).items():
        yield name, f"inter.{name}({arguments})"
        yield f"I{name.lower()}", f"inter.I{name.lower()}({arguments}).Wait()"
        yield f"{name}_init, Start", f"p = kept(lambda: inter.{name}_init({arguments})); p.Start(); p.Wait()"
    yield from _statements("""
        inter.Bcast(room[131072], root)
        inter.Allreduce(a_cube, b_cube)
        inter.Alltoall(out[131072], room[131072])
        inter.bcast(record, root)
        inter.gather(record, root)
        inter.scatter(one, root)
        inter.reduce(1, root=root)
        inter.allgather(record)
        inter.alltoall(one)
        inter.allreduce(1)
        inter.Get_remote_size(); inter.Get_remote_group().Free()
        MPI.COMM_SELF.Create_intercomm(0, comm, peer).Free()
        MPI.Intercomm.Create_from_groups(near, 0, far, 0).Free()
        inter.Merge().Free()
        inter.Dup().Free()
        inter.Split().Free()
        inter.Create(near).Free()
    """)


def _sessions():
    return _statements("""
        MPI.Session.Init().Finalize()
        session.Get_nth_pset(session.Get_num_psets() - 1); session.Get_pset_info('mpi://WORLD').Free()
        session.Create_group('mpi://WORLD').Free(); Group.Create_from_session_pset(session, 'mpi://SELF').Free()
        MPI.Get_hw_resource_info().free()
        MPI.Get_abi_info().Free(); MPI.Get_abi_fortran_info().Free()
    """)


@contextmanager
def fixtures(group):
    from mpi4py import MPI

    if group == "sessions":
        session = MPI.Session.Init()
        yield {"session": session}
        session.Finalize()
        return
    rank = MPI.COMM_WORLD.rank
    inter = MPI.COMM_SELF.Create_intercomm(0, MPI.COMM_WORLD, 1 - rank)
    yield {"inter": inter, "root": 0 if rank else MPI.ROOT, "one": [1], "near": inter.group, "far": inter.remote_group}


GROUPS = {"intercomms": _intercomms, "sessions": _sessions}
