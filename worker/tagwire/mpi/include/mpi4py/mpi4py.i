/* For SWIG. After `%mpi4py_typemap(Comm, MPI_Comm);`, functions take and return mpi4py's objects for that type. */

%{
#include <mpi4py/mpi4py.h>
%}

%init %{
    if (import_mpi4py() < 0) {
#if SWIG_VERSION >= 0x040400
        return -1;
#else
        return NULL;
#endif
    }
%}

%define %mpi4py_typemap(Class, Handle)
%typemap(in) Handle {
    Handle *found = PyMPI##Class##_Get($input);
    if (found == NULL) SWIG_fail;
    $1 = *found;
}
%typemap(in) Handle *, Handle & {
    if (($1 = PyMPI##Class##_Get($input)) == NULL) SWIG_fail;
}
%typemap(typecheck, precedence=SWIG_TYPECHECK_POINTER) Handle, Handle *, Handle & {
    $1 = PyObject_TypeCheck($input, &PyMPI##Class##_Type);
}
%typemap(out) Handle {
    $result = PyMPI##Class##_New($1);
}
%enddef
