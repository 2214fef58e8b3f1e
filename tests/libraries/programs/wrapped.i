%module wrapped
%include mpi4py/mpi4py.i
%mpi4py_typemap(Comm, MPI_Comm);

%inline %{
MPI_Comm reversed(MPI_Comm given) {
    MPI::Intracomm comm(given);
    comm.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        comm.Send(NULL, 0, MPI::INT, 99, 0);
    } catch (MPI::Exception &) {
        return comm.Split(0, -comm.Get_rank());
    }
    return MPI_COMM_NULL;
}
%}
