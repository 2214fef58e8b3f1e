module classic_binding
  use iso_c_binding
  use mpi
  implicit none
  integer :: deleted = 0
contains
  subroutine multiply(left, right, count, datatype)
    integer :: count, datatype, left(count), right(count)
    right = left * right
  end subroutine

  subroutine copy(comm, keyval, state, value, copied, is_copied, error)
    integer :: comm, keyval, error
    integer(MPI_ADDRESS_KIND) :: state, value, copied
    logical :: is_copied
    copied = value + state
    is_copied = .true.
    error = MPI_SUCCESS
  end subroutine

  subroutine discard(comm, keyval, value, state, error)
    integer :: comm, keyval, error
    integer(MPI_ADDRESS_KIND) :: state, value
    deleted = deleted + int(value)
    error = MPI_SUCCESS
  end subroutine

  subroutine classic(comm, found) bind(c)
    integer(c_int), value :: comm
    integer(c_int) :: found(12)
    integer :: rank, error, op, keyval, other, status(MPI_STATUS_SIZE), pair(2)
    integer(MPI_ADDRESS_KIND) :: value
    logical :: flag
    call MPI_Comm_rank(comm, rank, error)
    found(1) = rank + 2
    call MPI_Op_create(multiply, .true., op, error)
    call MPI_Allreduce(MPI_IN_PLACE, found(1), 1, MPI_INTEGER, op, comm, error)
    call MPI_Op_free(op, error)
    pair = [mod(rank, 2), rank]
    call MPI_Allreduce(pair, found(2:3), 1, MPI_2INTEGER, MPI_MAXLOC, comm, error)
    call MPI_Sendrecv(rank, 1, MPI_INTEGER, mod(rank + 1, 3), 7, found(4), 1, MPI_INTEGER, MPI_ANY_SOURCE, 7, &
                      comm, status, error)
    found(5:6) = [status(MPI_SOURCE), status(MPI_TAG)]
    call MPI_Comm_create_keyval(copy, discard, keyval, 5_MPI_ADDRESS_KIND, error)
    call MPI_Comm_set_attr(comm, keyval, 30_MPI_ADDRESS_KIND, error)
    call MPI_Comm_dup(comm, other, error)
    call MPI_Comm_get_attr(other, keyval, value, flag, error)
    call MPI_Comm_free(other, error)
    call MPI_Comm_delete_attr(comm, keyval, error)
    found(7:8) = [int(value), deleted]
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, flag, error)
    found(9) = merge(1, 0, flag .and. value >= 32767 .and. value <= huge(rank))
  end subroutine
end module

subroutine modern(handle, found) bind(c)
  use iso_c_binding
  use mpi_f08
  implicit none
  integer(c_int), value :: handle
  integer(c_int), asynchronous :: found(12)
  type(MPI_Comm) :: comm
  type(MPI_Request) :: request
  type(MPI_File) :: file
  integer :: rank
  comm%MPI_VAL = handle
  call MPI_Comm_rank(comm, rank)
  found = rank
  call MPI_Ibcast(found(1:11:2), 6, MPI_INTEGER, 2, comm, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call MPI_File_open(comm, "fortran.bin", MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
  call MPI_File_write_ordered(file, rank + 40, 1, MPI_INTEGER, MPI_STATUS_IGNORE)
  call MPI_File_sync(file)
  call MPI_Barrier(comm)
  call MPI_File_read_at_all(file, 0_MPI_OFFSET_KIND, found(10:12), 3, MPI_INTEGER, MPI_STATUS_IGNORE)
  call MPI_File_close(file)
end subroutine
