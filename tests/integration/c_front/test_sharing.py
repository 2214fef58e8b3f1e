"""Python and C share their objects and one match space, by every way that a program reaches C."""

import subprocess
import sysconfig
import textwrap

import pytest

import tagwire.mpi

pytestmark = pytest.mark.timeout(600)  # They may have to install MPICH.

PRELUDE = """\
import ctypes, sys
from ctypes import byref, c_int, c_void_p
import numpy as np
from mpi4py import MPI
c = ctypes.CDLL("libmpi.so.12")
world = MPI.COMM_WORLD
def at(value): return c_void_p(value.ctypes.data if isinstance(value, np.ndarray) else MPI._addressof(value))
INT, IGNORE = MPI.INT.py2f(), c_void_p(1)
"""


@pytest.fixture
def run(run_job):
    return lambda body, *more, **options: run_job(PRELUDE + textwrap.dedent(body), *more, **options)


def test_messages_match_in_order_whichever_side_sends_or_receives(run, transport):
    body = """
        comm, pair = world.Dup(), MPI.INT.Create_vector(2, 1, 2).Commit()
        data, got = np.arange(4, dtype="i"), np.zeros((3, 2), "i")
        if comm.rank == 0:
            c.MPI_Send(at(data), 1, pair.py2f(), 1, 5, comm.py2f())
            comm.Send(data[2:], 1, 5)
            c.MPI_Send(at(data), 2, INT, 1, 5, comm.py2f())
        else:
            status, started_in_c = MPI.Status(), MPI.Request()
            started_in_python = comm.Irecv(got[0], 0)
            c.MPI_Irecv(at(got[1]), 2, INT, 0, 5, comm.py2f(), at(started_in_c))
            comm.Recv(got[2])
            c.MPI_Wait(at(started_in_python), at(status))
            print(bool(started_in_python), bool(started_in_c), started_in_c.Wait(), status.tag, got.tolist())
    """
    assert run(body, transport=transport).lines == ["False True True 5 [[0, 2], [2, 3], [0, 1]]"]


def test_operations_attributes_and_error_handlers_cross_over(run):
    body = """
        def add(left, right, datatype):
            np.frombuffer(right, "i")[:] += np.frombuffer(left, "i")
        total, op = np.ones(1, "i"), MPI.Op.Create(add)
        c.MPI_Allreduce(c_void_p(-1), at(total), 1, INT, op.py2f(), world.py2f())

        @ctypes.CFUNCTYPE(None, *[ctypes.POINTER(c_int)] * 4)
        def multiply(left, right, count, datatype):
            right[0] *= left[0]
        c.MPI_Op_create(multiply, 1, at(op := MPI.Op()))
        world.Allreduce(MPI.IN_PLACE, total, op)

        seen, made = [], MPI.Intracomm()
        world.Set_errhandler(MPI.Comm.Create_errhandler(lambda comm, code: seen.append(code)))
        world.Set_attr(MPI.Comm.Create_keyval(True, lambda comm, key, value: seen.append(value)), "deleted")
        c.MPI_Comm_dup(world.py2f(), at(made))
        code = c.MPI_Send(None, 0, INT, 7, 0, made.py2f())
        c.MPI_Error_string(code, text := ctypes.create_string_buffer(512), byref(c_int()))
        c.MPI_Comm_free(at(made))
        print(total, seen == [MPI.ERR_RANK, "deleted"], made == MPI.COMM_NULL, text.value.decode())
    """
    text = "MPI_ERR_RANK: invalid rank: MPI_Send: a communicator of size 2 has no rank 7"
    assert run(body).lines == [f"[4] True True {text}"] * 2


def test_an_exception_in_a_python_callback_becomes_an_error_code(run):
    body = """
        op = MPI.Op.Create(lambda *_: 1 / 0)
        code = c.MPI_Reduce_local(at(data := np.ones(1, "i")), at(data), 1, INT, op.py2f())
        c.MPI_Error_string(code, text := ctypes.create_string_buffer(512), byref(c_int()))
        print(code == MPI.ERR_OTHER, "ZeroDivisionError" in text.value.decode())
    """
    assert run(body, 1).lines == ["True True"]


def test_a_function_that_is_not_supported_fails_by_name(run):
    body = """
        print(c.MPIX_Stream_create(0, None) == MPI.ERR_UNSUPPORTED_OPERATION, c.PMPI_T_init_thread(0, None) != 0)
        MPI.COMM_SELF.Set_errhandler(MPI.ERRORS_ARE_FATAL)
        c.MPIX_Threadcomm_start(0)
    """
    result = run(body, 1, check=False).check(44)
    assert result.lines == ["True True"]
    assert all(name in result.stderr for name in ("MPIX_Stream_create", "MPI_T_init_thread", "MPIX_Threadcomm_start"))


def test_a_small_operand_may_go_out_of_scope_once_its_reduction_has_started(run):
    body = """
        totals, requests = np.zeros((3, 1), "i"), (c_int * 3)()
        world.rank or world.recv(source=3)
        for place, start in enumerate([c.MPI_Iexscan, c.MPI_Iscan, c.MPI_Iallreduce]):
            own, request = c_int(1), byref(requests, 4 * place)
            start(byref(own), at(totals[place]), 1, INT, MPI.SUM.py2f(), world.py2f(), request)
            own.value = 1000
        world.rank == 3 and world.send(None, 0)
        c.MPI_Waitall(3, requests, IGNORE)
        print(*totals.flat)
    """
    assert sorted(run(body, 4).lines) == ["0 1 4", "1 2 4", "2 3 4", "3 4 4"]


def test_tagwires_own_intermediate_datatypes_are_not_kept_for_c(run):
    body = """
        import gc, pickle
        from mpi4py.util import dtlib
        def count():
            datatype = dtlib.from_numpy_dtype("i4,(2,)f8,S3")
            dtlib.to_numpy_dtype(datatype), pickle.loads(pickle.dumps(datatype)).Free(), datatype.Free()
            return sum(isinstance(each, MPI.Datatype) for each in gc.get_objects())
        print(len({count() for _ in range(3)}))
    """
    assert run(body, 1).lines == ["1"]


def test_freeing_a_decoded_part_leaves_the_original_as_it_is(run):
    body = """
        inner, key = MPI.INT.Create_contiguous(2), MPI.Datatype.Create_keyval()
        inner.Set_attr(key, "kept")
        inner.Create_contiguous(3).decode()[0].Free()
        print(inner.Get_attr(key), c.MPI_Type_size(inner.py2f(), byref(size := c_int())), size.value)
    """
    assert run(body, 1).lines == ["kept 0 8"]


def test_requests_that_python_drops_are_not_kept_for_c(run):
    body = """
        import weakref
        sent = [np.zeros(1) for _ in range(1000)]
        alive = [weakref.ref(each) for each in sent]
        numbers = [world.Irecv(np.zeros(1), 0).py2f() for _ in sent]
        while sent:
            world.Isend(sent.pop(), 0)
        print(c.MPI_Waitall(1000, (c_int * 1000)(*numbers), IGNORE), sum(each() is not None for each in alive))
        print(c.MPI_Wait(byref(c_int(numbers[0])), IGNORE) == MPI.ERR_REQUEST)
    """
    assert run(body, 1).lines == ["0 0", "True"]


@pytest.mark.parametrize("name", ['"libmpi.so"', "MPI.__file__", "sys.argv[1]"])
def test_ctypes_gets_our_library_by_any_name(run, mpich, name):
    body = f"""
        ctypes.CDLL({name}).MPI_Comm_size(world.py2f(), byref(size := c_int()))
        print(size.value)
    """
    assert run(body, args=[mpich / "lib/libmpi.so.12"]).lines == ["2", "2"]


def test_c_may_start_mpi_before_python_imports_it(run_job):
    program = """
        import ctypes
        c = ctypes.CDLL("libmpi.so.12")
        c.MPI_Init(None, None)
        from mpi4py import MPI
        print(MPI.COMM_WORLD.allreduce(1), MPI.COMM_WORLD.Get_errhandler() == MPI.ERRORS_RETURN)
        c.MPI_Finalize()
        print(MPI.Is_finalized())
    """
    assert sorted(run_job(program).lines) == ["2 True", "2 True", "True", "True"]


def test_c_spawns_python(run, tmp_path):
    (child := tmp_path / "child.py").write_text(
        "import sys\nfrom mpi4py import MPI\nMPI.Comm.Get_parent().gather(sys.argv[1])"
    )
    body = """
        words = (ctypes.c_char_p * 3)(sys.argv[1].encode(), b"hello")
        children, codes = MPI.Intercomm(), (c_int * 2)(9, 9)
        c.MPI_Comm_spawn(sys.executable.encode(), words, 2, MPI.INFO_NULL.py2f(), 0, world.py2f(), at(children), codes)
        print(children.gather(None, MPI.ROOT), list(codes))
    """
    assert run(body, 1, args=[child]).lines == ["['hello', 'hello'] [0, 0]"]


EXTENSION = """
    #include <Python.h>
    #include <mpi4py/mpi4py.h>

    static PyObject *reversed(PyObject *module, PyObject *given) {
        MPI_Comm *comm = PyMPIComm_Get(given), made;
        int rank;
        if (comm == NULL) return NULL;
        MPI_Comm_rank(*comm, &rank);
        MPI_Comm_split(*comm, 0, -rank, &made);
        return PyMPIComm_New(made);
    }
    static PyObject *size_of(PyObject *module, PyObject *given) {
        MPI_Offset size;
        if (!PyObject_TypeCheck(given, &PyMPIFile_Type)) Py_RETURN_NONE;
        MPI_File_get_size(*PyMPIFile_Get(given), &size);
        return PyLong_FromLong(size);
    }
    static PyMethodDef methods[] = {{"reversed", reversed, METH_O}, {"size_of", size_of, METH_O}, {NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "extension", NULL, -1, methods};
    PyMODINIT_FUNC PyInit_extension(void) { return import_mpi4py() < 0 ? NULL : PyModule_Create(&definition); }
"""
USES_EXTENSION = """
    from mpi4py import MPI
    earlier = MPI.COMM_WORLD.Dup()
    import extension
    comm, file = extension.reversed(earlier), MPI.File.Open(earlier, "file", MPI.MODE_CREATE | MPI.MODE_RDWR)
    file.Set_size(12)
    try:
        extension.reversed(file)
    except TypeError:
        print(type(comm).__name__, comm.allgather(earlier.rank), extension.size_of(file), extension.size_of(comm))
"""
CYTHON_EXTENSION = """
    # cython: language_level=3
    from mpi4py cimport MPI
    from mpi4py.libmpi cimport MPI_Comm_rank, MPI_Comm_split, MPI_File_get_size, MPI_Offset

    def reversed(MPI.Comm comm):
        cdef MPI.Intracomm made = MPI.Intracomm()
        cdef int rank
        with nogil:
            MPI_Comm_rank(comm.ob_mpi, &rank)
            MPI_Comm_split(comm.ob_mpi, 0, -rank, &made.ob_mpi)
        return made

    def size_of(file):
        cdef MPI_Offset size
        if isinstance(file, MPI.File):
            MPI_File_get_size((<MPI.File>file).ob_mpi, &size)
            return size
"""


@pytest.mark.parametrize("headers", ["tagwire", "mpi4py"])
@pytest.mark.parametrize("language", ["C", "Cython"])
def test_an_extension_uses_the_c_interface_of_mpi4py(run_job, compile_c, mpich, tmp_path, headers, language):
    include, search = tagwire.mpi.get_include(), tagwire.mpi.get_include()
    if headers == "mpi4py":
        (search,) = mpich.glob("lib/python*/site-packages")
        include = search / "mpi4py/include"
    source = EXTENSION
    if language == "Cython":
        (tmp_path / "extension.pyx").write_text(textwrap.dedent(CYTHON_EXTENSION))
        cython = [f"{sysconfig.get_path('scripts')}/cython", "-I", search, tmp_path / "extension.pyx"]
        subprocess.run(cython, check=True)
        source = tmp_path / "extension.c"
    compile_c(source, f"-I{sysconfig.get_path('include')}", f"-I{include}", name="extension.so")
    result = run_job(
        USES_EXTENSION, cwd=tmp_path, env={"PYTHONPATH": tmp_path, "PYTHONWARNINGS": "error::RuntimeWarning"}
    )
    assert result.lines == ["Intracomm [1, 0] 12 None"] * 2
