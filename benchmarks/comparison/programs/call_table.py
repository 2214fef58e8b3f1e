"""Every public call of mpi4py, as statements for calls.py to time on two ranks.

A case has a label and a statement for both ranks, or one for each. A call that makes something is timed together with
the call that finishes or frees it. The names come from `fixtures` in calls.py.

Each file named *_calls.py adds its own `GROUPS`. If it needs more names, its context manager `fixtures(group)`
gives them.
"""

import runpy
from pathlib import Path

UNTIMED = {"Abort", "Init_thread", "Create_errhandler"}
"""These can be called only once, or 32 times under mpi4py. So can MPI.Init and MPI.Finalize, whose names a session
shares. The time from start to exit is measured apart.
"""
UNTIMED |= {"Spawn", "Spawn_multiple", "Accept", "Connect", "Join", "Open_port", "Close_port"}
UNTIMED |= {"Publish_name", "Lookup_name", "Unpublish_name"}
"""These need further processes, or a launcher's answer. `spawner.py` times them."""

SIZES = {"8 B": 8, "1 KiB": 1 << 10, "16 KiB": 16 << 10, "128 KiB": 128 << 10, "2 MiB": 2 << 20}
STREAM_SIZES = {"128 B": 128, "4 KiB": 4 << 10, "8 KiB": 8 << 10, "32 KiB": 32 << 10, "127 KiB": 127 << 10}
SPECIFICATIONS = {
    "bytearray": "{0}_bytes",
    "array.array": "{0}_array",
    "memoryview": "{0}_view",
    "MPI.buffer": "{0}_buffer",
    "2-D array": "{0}_square",
    "Fortran order": "{0}_fortran",
    "DLPack": "{0}_tensor",
    "[buffer, type]": "[{0}, MPI.DOUBLE]",
    "[buffer, type code]": "[{0}, 'd']",
    "[buffer, count]": "[{0}, 1]",
    "[buffer, count, type]": "[{0}, 1, MPI.DOUBLE]",
    "[buffer, (count, start), type]": "[{0}_square, (2, 1), MPI.DOUBLE]",
    "BOTTOM": "[MPI.BOTTOM, 1, {0}_absolute]",
    **{
        f"{name} type": f"[{{0}}_cube, 1, types['{name}']]"
        for name in ("contiguous", "short vector", "long vector", "indexed", "struct", "subarray", "darray")
    },
}
OBJECTS = ["None", "'text'", "record", "numbers", "a_square", "a_cube"]


def ping_pong(label, send, receive):
    return label, f"{send}; {receive}", f"{receive}; {send}"


def _lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def _statements(text):
    """One case on each line, labelled with its own text."""
    return [(line, line) for line in _lines(text)]


def _transfers():
    for label, size in SIZES.items():
        a, b = f"out[{size}]", f"room[{size}]"
        for send in ("Send", "Ssend", "Bsend"):
            yield ping_pong(f"{send} and Recv, {label}", f"comm.{send}({a}, peer)", f"comm.Recv({b}, peer)")
        for send in ("Isend", "Issend", "Ibsend"):
            posted = f"[comm.Irecv({b}, peer), comm.{send}({a}, peer)]"
            yield f"{send}, Irecv and Waitall, {label}", f"Request.Waitall({posted})"
        yield f"Sendrecv, {label}", f"comm.Sendrecv({a}, peer, 0, {b}, peer)"
        yield f"Sendrecv_replace, {label}", f"comm.Sendrecv_replace({b}, peer, 0, peer)"
        yield f"Startall and Waitall, {label}", f"Prequest.Startall(pairs[{size}]); Request.Waitall(pairs[{size}])"
    for label, size in STREAM_SIZES.items():
        sends, receives = (f"[comm.{call}(row, peer) for row in rows[{size}]]" for call in ("Isend", "Irecv"))
        yield (
            f"32 times Isend, {label}",
            f"Request.Waitall({sends}); comm.Recv(b, peer)",
            f"Request.Waitall({receives}); comm.Send(a, peer)",
        )
    for label, form in SPECIFICATIONS.items():
        a, b = form.format("a"), form.format("b")
        yield ping_pong(f"Send and Recv, {label}", f"comm.Send({a}, peer)", f"comm.Recv({b}, peer)")
    for value in OBJECTS:
        yield ping_pong(f"send and recv, {value}", f"comm.send({value}, peer)", "comm.recv(source=peer)")


def _modes():
    for send in ("comm.Rsend(a, peer)", "comm.Irsend(a, peer).Wait()", "ready.Start(); ready.Wait()"):
        yield (
            f"{send} after a handshake",
            f"r = comm.Irecv(b, peer, 0); comm.Sendrecv(a, peer, 1, c, peer, 1); {send}; r.Wait()",
        )
    for receive in _lines("""
        comm.Recv(b, MPI.ANY_SOURCE, MPI.ANY_TAG, status)
        comm.Irecv(b, peer).Wait(status)
        comm.Probe(peer, 0, status); comm.Recv(b, peer)
        until(comm.Iprobe, peer); comm.Recv(b, peer)
        comm.Mprobe(peer).Recv(b)
        until(comm.Improbe, peer).Irecv(b).Wait()
        Message.Probe(comm, peer).Recv(b)
        until(Message.Iprobe, comm, peer).Recv(b)
        until(comm.Irecv(b, peer).Test)
        r = comm.Irecv(b, peer); until(r.Get_status); r.Wait()
        until(Request.Testall, [comm.Irecv(b, peer)])
        until(Request.Testsome, [comm.Irecv(b, peer)])
        Request.Waitall([comm.Irecv(b, peer)], [status])
        Request.Waitany([comm.Irecv(b, peer)], status)
        Request.Waitsome([comm.Irecv(b, peer)])
        standing.Start(); standing.Wait()
    """):
        yield ping_pong(receive, "comm.Send(a, peer)", receive)
    for send, receive in [
        ("comm.ssend(record, peer)", "comm.recv(None, peer, 0, status)"),
        ("comm.bsend(record, peer)", "comm.probe(peer); comm.recv(source=peer)"),
        ("comm.isend(record, peer).wait()", "comm.irecv(source=peer).wait()"),
        ("comm.issend(record, peer).wait()", "comm.mprobe(peer).recv()"),
        ("comm.ibsend(record, peer).wait()", "until(comm.iprobe, peer); comm.recv(source=peer)"),
        ("comm.send(record, peer)", "until(comm.improbe, peer).irecv().wait()"),
        ("comm.send(record, peer)", "Message.probe(comm, peer).recv()"),
        ("comm.send(record, peer)", "until(Message.iprobe, comm, peer).recv()"),
        ("comm.send(record, peer)", "Request.waitall([comm.irecv(source=peer)])"),
        ("comm.send(record, peer)", "Request.waitany([comm.irecv(source=peer)])"),
        ("comm.send(record, peer)", "Request.waitsome([comm.irecv(source=peer)])"),
    ]:
        yield ping_pong(f"{send}; {receive}", send, receive)
    yield from _statements("""
        comm.sendrecv(record, peer, source=peer)
        comm.Isendrecv(a, peer, 0, b, peer).Wait()
        comm.Isendrecv_replace(b, peer, 0, peer).Wait()
        comm.Isend(a, peer).Free(); comm.Recv(b, peer)
        comm.Send(a, MPI.PROC_NULL); comm.Recv(b, MPI.PROC_NULL)
        comm.Sendrecv(a, rank, 0, b, rank)
        comm.Iprobe(peer, 99)
        comm.Improbe(peer, 99)
        r = comm.Irecv(b, peer, 99); r.Cancel(); r.Wait()
        r = comm.Irecv(b, peer, 99); r.cancel(); r.wait()
        g = Grequest.Start(); g.Complete(); g.Wait()
        g = Grequest.Start(); g.complete(); g.wait()
    """)
    for name in ("Send", "Ssend", "Bsend", "Rsend", "Recv"):
        yield from _statements(f"comm.{name}_init(b, peer).Free()")
    for name in ("Test", "test", "Get_status", "get_status"):
        yield from _statements(f"unmatched[0].{name}()")
        for ending in ("all", "any", "some"):
            yield from _statements(f"Request.{name}{'_' * ('_' in name)}{ending}(unmatched)")


def _partitioned():
    for mark in ("[parted[0].Pready(n) for n in range(4)]", "parted[0].Pready_range(0, 3)"):
        yield from _statements(f"Prequest.Startall(parted); {mark}; Request.Waitall(parted)")
    yield from _statements("""
        Prequest.Startall(parted); parted[0].Pready_list([0, 1, 2, 3]); parted[1].Parrived(0); Request.Waitall(parted)
        p = [comm.Psend_init(a, 1, peer, 9), comm.Precv_init(b, 1, peer, 9)]; use_once(p)
    """)


def _collectives():
    forms = {
        "Barrier": "",
        "Bcast": "a",
        **dict.fromkeys(["Gather", "Allgather"], "a, b2"),
        **dict.fromkeys(["Gatherv", "Allgatherv"], "a, [b2, ones]"),
        "Scatter": "a2, b",
        "Scatterv": "[a2, ones], b",
        "Alltoall": "a2, b2",
        "Alltoallv": "[a2, ones], [b2, ones]",
        "Alltoallw": "[a2, ones, starts, doubles], [b2, ones, starts, doubles]",
        **dict.fromkeys(["Reduce", "Allreduce", "Scan", "Exscan"], "a, b"),
        "Reduce_scatter": "a2, b, ones",
        "Reduce_scatter_block": "a2, b",
    }
    for name in [name for name in forms if name.startswith(("Allgather", "Alltoall"))]:
        forms[f"Neighbor_{name.lower()}"] = forms[name]
    for name, arguments in forms.items():
        comm = "ring" if name.startswith("Neighbor") else "comm"
        yield name, f"{comm}.{name}({arguments})"
        yield f"I{name.lower()}", f"{comm}.I{name.lower()}({arguments}).Wait()"
        yield f"{name}_init, Start", f"p = kept(lambda: {comm}.{name}_init({arguments})); p.Start(); p.Wait()"
    yield from _statements("""
        comm.Allreduce(MPI.IN_PLACE, zero)
        comm.Allreduce(out[16384], room[16384], MPI.BOR)
        comm.Allreduce(a_cube, b_cube, MPI.MAX)
        comm.Bcast(room[131072])
        comm.Alltoall(out[131072], room[131072])
        comm.barrier()
        comm.bcast(record)
        comm.gather(record)
        comm.allgather(record)
        comm.scatter(ones)
        comm.alltoall(ones)
        comm.reduce(1)
        comm.allreduce(1)
        comm.scan(1)
        comm.exscan(1)
        ring.neighbor_allgather(record)
        ring.neighbor_alltoall(ones)
    """)


def _communicators():
    for made in _lines("""
        comm.Dup()
        comm.Clone()
        comm.Dup_with_info(info)
        finished(*comm.Idup())
        finished(*comm.Idup_with_info(info))
        comm.Split(0, rank)
        comm.Split_type(MPI.COMM_TYPE_SHARED)
        comm.Create(group)
        comm.Create_group(group)
        MPI.Intracomm.Create_from_group(group)
        comm.Create_cart([2])
        ring.Sub([True])
        comm.Create_graph([1, 2], [1, 0])
        comm.Create_dist_graph([rank], [1], [peer])
        comm.Create_dist_graph_adjacent([peer], [peer])
    """):
        yield from _statements(f"{made}.Free()")
    yield from _statements("comm.Dup().Disconnect()")


def _faults():
    return _statements("""
        comm.Is_revoked()
        comm.Ack_failed(); comm.Get_failed().Free()
        comm.Agree(1)
        comm.Iagree(flag).Wait()
        comm.Shrink().Free()
        finished(*comm.Ishrink()).Free()
        d = MPI.COMM_SELF.Dup(); d.Revoke(); d.Free()
    """)


def _constructors():
    for made in _lines("""
        Dup()
        Create_dup()
        Create_contiguous(8)
        Create_vector(64, 2, 4)
        Create_hvector(64, 2, 32)
        Create_indexed([1, 2, 3], [0, 4, 9])
        Create_hindexed([1, 2, 3], [0, 32, 72])
        Create_indexed_block(2, scattered)
        Create_hindexed_block(2, [0, 32, 72])
        Create_struct([1, 1], [0, 8], [MPI.INT, MPI.DOUBLE])
        Create_subarray((64, 64, 64), (64, 64, 1), (0, 0, 1))
        Create_darray(2, rank, [64], [MPI.DISTRIBUTE_CYCLIC], [4], [2])
        Create_resized(0, 16)
        Resized(0, 16)
    """):
        yield from _statements(f"MPI.DOUBLE.{made}.Commit().Free()")


def _local():
    yield from _statements("""
        comm.Get_rank(); comm.Get_size(); comm.rank; comm.size
        comm.Is_inter(); comm.Is_intra(); comm.Get_topology(); comm.Get_parent()
        comm.Compare(ring)
        comm.Get_group().Free()
        ring.Set_name('ring'); ring.Get_name()
        ring.Set_info(info); ring.Get_info().Free()
        comm.Set_errhandler(MPI.ERRORS_RETURN); comm.Get_errhandler().Free()
        graph.Call_errhandler(MPI.ERR_OTHER)
        comm.Set_attr(comm_key, 1); comm.Get_attr(comm_key); comm.Delete_attr(comm_key)
        comm.Free_keyval(comm.Create_keyval())
        ring.Attach_buffer(spare); ring.Flush_buffer(); ring.Iflush_buffer().Wait(); ring.Detach_buffer()
        MPI.Flush_buffer(); MPI.Iflush_buffer().Wait()
        MPI.Attach_buffer(MPI.Detach_buffer())
        comm.Cart_map([2]); comm.Graph_map([1, 2], [1, 0])
        ring.Shift(0, 1)
        ring.Get_cart_rank(ring.Get_coords(1))
        ring.Get_dim(); ring.Get_topo()
        graph.Get_dims(); graph.Get_topo(); graph.Get_neighbors(0); graph.Get_neighbors_count(0)
        adjacent.Get_dist_neighbors(); adjacent.Get_dist_neighbors_count()
        MPI.Compute_dims(64, 3)
        group.Get_rank(); group.Get_size(); group.Compare(group); group.Translate_ranks([0, 1], group)
        group.Dup().Free(); group.Incl([0]).Free(); group.Excl([0]).Free()
        group.Range_incl([(0, 0, 1)]).Free(); group.Range_excl([(0, 0, 1)]).Free()
        Group.Union(group, group).Free(); Group.Intersection(group, group).Free(); Group.Intersect(group, group).Free()
        Group.Difference(group, first).Free()
        status.Get_source(); status.Get_tag(); status.Get_error(); status.Is_cancelled(); status.source; status.tag
        status.Get_count(MPI.DOUBLE); status.Get_elements(MPI.DOUBLE)
        status.Set_source(0); status.Set_tag(0); status.Set_error(0); status.Set_cancelled(False)
        status.Set_elements(MPI.DOUBLE, 1)
        MPI.Status()
        MPI.Status.f2py(status.py2f()); status.tomemory()
        vector.Get_size(); vector.Get_extent(); vector.Get_true_extent(); vector.size; vector.extent
        vector.Get_envelope(); vector.Get_contents(); vector.decode()
        vector.Set_name('vector'); vector.Get_name()
        vector.Set_attr(type_key, 1); vector.Get_attr(type_key); vector.Delete_attr(type_key)
        Datatype.Free_keyval(Datatype.Create_keyval())
        Datatype.fromcode(MPI.DOUBLE.tocode()); Datatype.Match_size(MPI.TYPECLASS_REAL, 8)
        Datatype.Get_value_index(MPI.DOUBLE, MPI.INT)
        Datatype.Create_f90_integer(4); Datatype.Create_f90_real(6, 30); Datatype.Create_f90_complex(6, 30)
        vector.Pack_size(1, comm); vector.Pack(line, spare, 0, comm); vector.Unpack(spare, 0, line, comm)
        MPI.DOUBLE.Pack_external('external32', line, spare, 0); MPI.DOUBLE.Pack_external_size('external32', 1)
        MPI.DOUBLE.Unpack_external('external32', spare, 0, line)
        MPI.SUM.Reduce_local(a_square, b_square); MPI.SUM.Is_commutative()
        MPI.Op.Create(print).Free()
        i = Info.Create(); i.Set('k', 'v'); i.Get('k'); i.Get_nthkey(i.Get_nkeys() - 1); i.Delete('k'); i.Free()
        info.Dup().Free(); Info.Create_env().Free()
        i = info.copy(); i.update(a='1', b='2'); i.get('a'); i.pop('a'); i.popitem(); i.clear(); i.free()
        info.keys(); info.values(); info.items()
        comm.f2py(comm.py2f()); comm.fromhandle(comm.handle); comm.fromint(comm.toint())
        vector.f2py(vector.py2f()); vector.fromhandle(vector.handle); vector.fromint(vector.toint())
        MPI.pickle.loads(MPI.pickle.dumps(record))
        MPI.pickle.loads_oob(*MPI.pickle.dumps_oob(a_cube))
        m = MPI.buffer.allocate(64); m.tobytes(); m.toreadonly(); m.cast('d'); m.release()
        MPI.buffer.frombuffer(a); MPI.buffer.fromaddress(address, 8)
        MPI.Free_mem(MPI.Alloc_mem(64))
        MPI.Aint_diff(MPI.Aint_add(MPI.Get_address(a), 8), 8)
        MPI.Wtime(); MPI.Wtick()
        MPI.Is_initialized(); MPI.Is_finalized(); MPI.Is_thread_main(); MPI.Query_thread(); MPI.Pcontrol(0)
        MPI.Get_version(); MPI.Get_library_version(); MPI.Get_processor_name(); MPI.get_vendor()
        MPI.Get_abi_version()
        MPI.Get_error_class(MPI.ERR_RANK); MPI.Get_error_string(MPI.ERR_RANK); error.Get_error_code()
        k = MPI.Add_error_class(); e = MPI.Add_error_code(k); MPI.Remove_error_code(e); MPI.Remove_error_class(k)
        MPI.Add_error_string(own_error, 'text'); MPI.Remove_error_string(own_error)
    """)


GROUPS = {
    "transfers": _transfers,
    "modes": _modes,
    "partitioned": _partitioned,
    "collectives": _collectives,
    "communicators": _communicators,
    "faults": _faults,
    "constructors": _constructors,
    "local": _local,
}
MORE_FIXTURES = {}
for _path in sorted(Path(__file__).parent.glob("*_calls.py")):
    _table = runpy.run_path(str(_path))
    GROUPS |= _table["GROUPS"]
    MORE_FIXTURES |= dict.fromkeys(_table["GROUPS"], _table.get("fixtures"))
