from tagwire._progress.communicator cimport Communicator

cpdef object run(Communicator comm, work, str name, op=*)
