"""What the C front needs of the dynamic linker. linking.pyi documents it. It loads nothing else of tagwire's."""

import os

from posix.dlfcn cimport RTLD_LAZY, RTLD_LOCAL, RTLD_NOW, dlclose, dlerror, dlopen, dlsym

cdef extern from "libmpi.h":
    ctypedef struct EntryPoint
    ctypedef long (*Dispatch)(EntryPoint* entry, long* words) noexcept nogil

cdef extern from "<link.h>":
    struct dl_phdr_info:
        const char* dlpi_name
    ctypedef struct Symbol "ElfW(Sym)":
        size_t st_size
    int dl_iterate_phdr(int (*visit)(dl_phdr_info*, size_t, void*) noexcept, void* argument)

cdef extern from "<dlfcn.h>":
    ctypedef struct Dl_info:
        const char* dli_fname
    enum: RTLD_DL_SYMENT, RTLD_NOLOAD
    void* RTLD_DEFAULT
    int dladdr(void* address, Dl_info* info)
    int dladdr1(void* address, Dl_info* info, void** extra, int flags)

cdef extern from "Python.h":
    int Py_AtExit(void (*function)() noexcept)

ctypedef void (*Handler)() noexcept

cdef enum:
    MOST_EXIT_HANDLERS = 32

cdef Dispatch* dispatcher = NULL
cdef set seen = set()


def load(path):
    global dispatcher
    # Globally, it would take the place of the stand-ins that serial builds of MUMPS and PETSc have for MPI.
    cdef void* library = dlopen(os.fsencode(path), RTLD_NOW | RTLD_LOCAL)
    if library == NULL:
        raise OSError(os.fsdecode(dlerror()))
    dispatcher = <Dispatch*>dlsym(library, "tagwire_dispatch")
    dispatcher[0] = attach_and_dispatch


cdef long attach_and_dispatch(EntryPoint* entry, long* words) noexcept nogil:
    """For a call that comes before we know that anything uses the library, such as a constructor's."""
    with gil:
        attach()
    return dispatcher[0](entry, words)


cdef void attach() noexcept:
    try:
        from tagwire._libmpi import loading

        loading.attach()
    except BaseException as failure:
        os.write(2, f"tagwire: MPI was called from C, and cannot start: {failure!r}\n".encode())
        os._exit(1)


def use_dispatcher(size_t address):
    dispatcher[0] = <Dispatch>address


cdef struct Names:
    const char** items
    Py_ssize_t count, room


cdef int note_name(dl_phdr_info* info, size_t size, void* argument) noexcept:
    """The linker's lock is held, so this must run no Python."""
    cdef Names* names = <Names*>argument
    if names.count < names.room:
        names.items[names.count] = info.dlpi_name
    names.count += 1
    return 0


def new_objects():
    cdef Names names = Names(NULL, 0, 0)
    dl_iterate_phdr(note_name, &names)
    cdef bytearray room = bytearray(names.count * sizeof(char*))
    names = Names(<const char**><char*>room, 0, names.count)
    dl_iterate_phdr(note_name, &names)
    found = [name for index in range(min(names.count, names.room)) if (name := <bytes>names.items[index]) not in seen]
    seen.update(found)
    return [os.fsdecode(name) for name in found if name]


def mpi_of(path):
    return file_of(<void*><size_t>function_in(path, b"PMPI_Comm_rank"))


def function_in(path, bytes name):
    cdef void* library = dlopen(os.fsencode(path), RTLD_LAZY | RTLD_NOLOAD)
    if library == NULL:
        return 0
    cdef void* symbol = dlsym(library, name)
    dlclose(library)
    return <size_t>symbol


cdef object file_of(void* address):
    cdef Dl_info info
    return os.fsdecode(info.dli_fname) if address != NULL and dladdr(address, &info) else None


cdef void do_nothing() noexcept:
    pass


def exit_handlers():
    """Python has no call that lists them. They are an array in `_PyRuntime`, which ends with the one that this adds."""
    cdef void** runtime = <void**>dlsym(RTLD_DEFAULT, "_PyRuntime")
    cdef Dl_info info
    cdef Symbol* symbol = NULL
    cdef Py_ssize_t end, index
    if runtime == NULL or not dladdr1(runtime, &info, <void**>&symbol, RTLD_DL_SYMENT) or Py_AtExit(do_nothing):
        return []
    found = []
    for end in range(symbol.st_size // sizeof(void*)):
        if runtime[end] == <void*>do_nothing:
            for index in range(end - 1, max(end - MOST_EXIT_HANDLERS, 0), -1):
                if (file := file_of(runtime[index])) is None:
                    break
                found.append((<size_t>&runtime[index], file))
            break
    return found


def run_exit_handler(size_t place):
    cdef Handler handler = (<Handler*>place)[0]
    (<Handler*>place)[0] = do_nothing
    handler()
