"""The two files that the build writes from the table. It runs before tagwire can be imported."""

import re
import runpy
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_ENTRIES = runpy.run_path(str(_PACKAGE / "_libmpi/table.py"))["entries"]()

_POINTER, _NUMBER = "const void*", "long long"
_C_TYPES = {
    **{kind: [_NUMBER] for kind in ("int", "count", "long", "length", "many")},
    **{kind: [_POINTER, _NUMBER, _NUMBER] for kind in ("data", "items")},
    **{kind: [_POINTER, _NUMBER] for kind in ("memory", "far_memory")},
    **{kind: [_POINTER] * 4 for kind in ("typed", "far_typed")},
    **{kind: [] for kind in ("=int", "=long", "=double")},
    "operands": [_POINTER, _POINTER, _NUMBER, _NUMBER],
    "blocks": [_POINTER, _POINTER, _POINTER, _NUMBER],
    "target": [_NUMBER] * 3,
    ">indices": [_POINTER] * 2,
    "text": ["const char*"],
    "File": ["MPI_File"],
}
_TYPES = """\
# MPI for Cython. The types of parameters are loose here, and the C compiler checks them against MPICH's mpi.h.

cdef extern from "<mpi.h>" nogil:
    ctypedef int MPI_Fint
    ctypedef long MPI_Aint
    ctypedef long long MPI_Count
    ctypedef long long MPI_Offset
    struct ADIOI_FileD
    ctypedef ADIOI_FileD* MPI_File
    ctypedef struct MPI_Status:
        int MPI_SOURCE, MPI_TAG, MPI_ERROR
    MPI_File MPI_FILE_NULL
    MPI_Status* MPI_STATUS_IGNORE
    MPI_Status* MPI_STATUSES_IGNORE
    void* MPI_BOTTOM
    void* MPI_IN_PLACE
    void* MPI_BUFFER_AUTOMATIC
    int* MPI_UNWEIGHTED
    int* MPI_WEIGHTS_EMPTY
    int* MPI_ERRCODES_IGNORE
    const int MPI_2INT
    MPI_File MPI_File_f2c(MPI_Fint)
    MPI_Fint MPI_File_c2f(MPI_File)
"""


def entry_points() -> str:
    """For libmpi.c to include."""
    lines = []
    for name, (kinds, _) in _ENTRIES.items():
        macro = "PROFILED" if name.startswith(("MPI_", "MPIX_")) else "DEFINE"
        lines.append(f"{macro}({'double' if '=double' in kinds else 'long'}, {name})\n")
    return "".join(lines)


def cython_declarations() -> str:
    """What `cimport mpi4py.libmpi` reads."""
    handles = runpy.run_path(str(_PACKAGE / "_abi.py"))["HANDLES"]
    constants = re.findall(r"^([A-Z]\w+) = ", (_PACKAGE / "_constants.py").read_text(), re.MULTILINE)
    lines = {f"MPI_{name}": f"const int MPI_{name}" for name in handles}
    lines |= {f"MPI_{name}": f"enum: MPI_{name}" for name in constants}
    for name, (kinds, target) in _ENTRIES.items():
        if target and name.startswith("MPI_"):
            result = next((kind[1:] for kind in kinds if kind[0] == "="), "int")
            types = [each for kind in kinds for each in _C_TYPES.get(kind, [_NUMBER if _is_handle(kind) else _POINTER])]
            lines[name] = f"{result} {name}({', '.join(types)})"
    kinds = "Comm Datatype Errhandler Group Info Message Op Request Session Win".split()  # noqa: SIM905
    lines |= {kind: f"ctypedef int MPI_{kind}" for kind in kinds}
    declared = set(re.findall(r"MPI_\w+", _TYPES))
    return _TYPES + "".join(f"    {line}\n" for name, line in lines.items() if name not in declared)


def _is_handle(kind: str) -> bool:
    return kind.isalpha() and kind.istitle()
