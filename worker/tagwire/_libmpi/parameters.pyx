"""The kinds of parameter in the table, and how each is converted. `Prototype.add` lists them.

`>` marks an output, `&` a value that is read and then replaced, `=` the function's own result, and `[]` an array, whose
length is the last `length` or `many`. A `count` is an `int`, and in a large-count function an MPI_Count, as is `many`.
"""

cimport cython
from libc.limits cimport INT_MAX
from libc.string cimport memcmp, memcpy

cimport tagwire._checks.usage as usage
cimport tagwire._libmpi.memory as memory
cimport tagwire._native.handles as handles
cimport tagwire._native.states as states
from tagwire._datatypes.layouts cimport TypeState
from tagwire._datatypes.pointers cimport Pointer, bytes_from, pointer_to
from tagwire._libmpi.memory cimport checked
from tagwire._native.handles cimport HandleFields, Status, StatusFields
from tagwire._native.numbers cimport KIND

from tagwire import _constants as c
from tagwire._datatypes.markers import BUFFER_AUTOMATIC
from tagwire._errors import error
from tagwire.mpi import _names as MPI

cdef enum:
    STATUS_IGNORE = 1

cdef long AUTOMATIC = BUFFER_AUTOMATIC
cdef object FAMILY_OF_REQUESTS = MPI.Request


cdef class Parameter:
    cdef object read(self, long* words):
        raise NotImplementedError

    cdef void write_back(self, long* words, object argument) noexcept:
        """Tells C what the call has done to its argument, whether it failed or not."""

    cdef long write(self, long* words, object value) except? -1:
        """Returns what the function is to return, which for most is success."""
        raise NotImplementedError

    cdef list finished(self, long* words, object argument):
        """The indices of the requests in it that the call has made null. It comes before `write_back`."""
        return []

    cdef object value_after_failure(self, list finished):
        """For a call that failed after it had finished the requests at these indices. None leaves the output alone."""

    cdef long number(self, long* words, int word) noexcept:
        return words[word] if self.is_wide else <int>words[word]

    cdef Py_ssize_t length(self, long* words) except -1:
        cdef Py_ssize_t length = words[self.length_word] if self.has_wide_length else <int>words[self.length_word]
        if length < 0:
            raise error(c.ERR_COUNT, f"an array cannot have {length} items")
        return length


cdef class Number(Parameter):
    cdef object read(self, long* words):
        return self.number(words, self.word)

    cdef long write(self, long* words, object value) except? -1:
        cdef long number = value
        if self.is_wide:
            (<long*>checked(words[self.word]))[0] = number
        else:
            (<int*>checked(words[self.word]))[0] = number if number <= INT_MAX else states.UNDEFINED
        return 0


cdef class StoredNumber(Number):
    cdef object read(self, long* words):
        return memory.integers(words[self.word], 1, self.is_wide)[0]


cdef class Address(Number):
    cdef long write(self, long* words, object value) except? -1:
        return Number.write(self, words, MPI.Get_address(value))


cdef class Done(Number):
    cdef object value_after_failure(self, list finished):
        return len(finished) > 0


cdef class Index(Number):
    cdef object value_after_failure(self, list finished):
        return finished[0] if finished else states.UNDEFINED


cdef class Indices(Number):
    cdef long write(self, long* words, object value) except? -1:
        if value is None:
            return Number.write(self, words, states.UNDEFINED)
        memory.put_integers(words[self.word + 1], value)
        return Number.write(self, words, len(value))

    cdef object value_after_failure(self, list finished):
        return finished


cdef class Result(Parameter):
    cdef long write(self, long* words, object value) except? -1:
        return value


cdef class RealResult(Parameter):
    cdef long write(self, long* words, object value) except? -1:
        cdef double real = value
        cdef long bits
        memcpy(&bits, &real, sizeof(bits))
        return bits


cdef class Numbers(Parameter):
    cdef object read(self, long* words):
        return memory.integers(words[self.word], self.length(words), self.is_wide)

    cdef long write(self, long* words, object value) except? -1:
        values = value if self.length_word < 0 else value[: self.length(words)]
        memory.put_integers(words[self.word], values, self.is_wide)
        return 0


cdef class Counts(Parameter):
    """An array whose length only the target knows. It gives the address, and whether the items are wide."""

    cdef object read(self, long* words):
        return words[self.word], self.is_wide


cdef class Ranges(Parameter):
    cdef object read(self, long* words):
        flat = memory.integers(words[self.word], 3 * self.length(words))
        return [flat[start : start + 3] for start in range(0, len(flat), 3)]


cdef class Text(Parameter):
    cdef int room
    cdef bint has_length

    cdef object read(self, long* words):
        return memory.text(words[self.word])

    cdef long write(self, long* words, object value) except? -1:
        cdef int length = memory.put_text(words[self.word], value, self.room)
        if self.has_length:
            (<int*>checked(words[self.word + 1]))[0] = length
        return 0


cdef class Handle(Parameter):
    """An unknown number gives the null handle, since MPI calls many arguments insignificant and using that one raises.

    For some families the null handle is valid, and so an unknown number raises at once.
    """

    cdef HandleFields null_handle
    cdef bint has_valid_null

    def __init__(self, family):
        self.family, self.null, self.null_handle = family, family._null_, family._family_.null
        self.has_valid_null = family in (MPI.Request, MPI.Info)

    cdef inline HandleFields handle_for(self, int number):
        cdef HandleFields handle = handles.find(number) if number & KIND == self.null else None
        if handle is not None:
            return handle
        if number != self.null and self.has_valid_null:
            kind = self.family._family_
            raise error(kind.invalid, f"{<unsigned>number:#x} is no {kind.name.lower()}, or one that has been freed")
        return self.null_handle

    cdef object read(self, long* words):
        return self.handle_for(<int>words[self.word])

    cdef inline void put(self, void* place, int number) noexcept:
        if self.null:
            (<int*>place)[0] = number
        else:  # A file's handle is a pointer.
            (<long*>place)[0] = number

    cdef long write(self, long* words, object value) except? -1:
        self.put(checked(words[self.word]), handles.number_of(value))
        return 0


cdef class LargeType(Handle):
    cdef long write(self, long* words, object value) except? -1:
        (<TypeState>handles.state_of(value)).is_large = True
        return Handle.write(self, words, value)


cdef class StoredHandle(Handle):
    """The target gets a copy, since a handle of the table's may outlive being freed. A request's never does."""

    cdef object read(self, long* words):
        cdef HandleFields handle = self.handle_for((<int*>checked(words[self.word]))[0])
        return handle if self.family is FAMILY_OF_REQUESTS else handles.copy_of(type(handle), handle)

    cdef void write_back(self, long* words, object argument) noexcept:
        self.put(<void*>words[self.word], (<HandleFields>argument).ob_mpi)

    cdef list finished(self, long* words, object argument):
        return [] if (<int*>words[self.word])[0] == (<HandleFields>argument).ob_mpi else [0]


cdef class Handles(Handle):
    cdef object read(self, long* words):
        cdef Py_ssize_t index, length = self.length(words)
        cdef int* numbers = <int*>checked(words[self.word]) if length else NULL
        return [self.handle_for(numbers[index]) for index in range(length)]

    cdef long write(self, long* words, object value) except? -1:
        memory.put_integers(words[self.word], [handles.number_of(each) for each in value])
        return 0


cdef class Requests(Handles):
    cdef void write_back(self, long* words, object argument) noexcept:
        cdef int* numbers = <int*>words[self.word]
        cdef Py_ssize_t index
        for index in range(len(<list>argument)):
            if numbers[index] != (<HandleFields>(<list>argument)[index]).ob_mpi:  # Some calls take a constant array.
                numbers[index] = self.null

    cdef list finished(self, long* words, object argument):
        cdef int* numbers = <int*>words[self.word]
        return [index for index, each in enumerate(argument) if numbers[index] != (<HandleFields>each).ob_mpi]


cdef inline StatusFields status_at(Status* place):
    cdef StatusFields status = StatusFields.__new__(StatusFields)
    status.ob_mpi = place[0]
    return status


cdef inline void put_status(Status* place, object status) noexcept:
    if memcmp(place, &(<StatusFields>status).ob_mpi, sizeof(Status)):  # Some calls take a constant one.
        place[0] = (<StatusFields>status).ob_mpi


cdef class OneStatus(Parameter):
    cdef object read(self, long* words):
        return None if 0 <= words[self.word] <= STATUS_IGNORE else status_at(<Status*>words[self.word])

    cdef void write_back(self, long* words, object argument) noexcept:
        if argument is not None:
            put_status(<Status*>words[self.word], argument)


cdef class Statuses(Parameter):
    cdef object read(self, long* words):
        cdef Py_ssize_t index
        if 0 <= words[self.word] <= STATUS_IGNORE:
            return None
        return [status_at(<Status*>words[self.word] + index) for index in range(self.length(words))]

    cdef void write_back(self, long* words, object argument) noexcept:
        cdef Py_ssize_t index
        for index in range(0 if argument is None else len(<list>argument)):
            put_status(<Status*>words[self.word] + index, (<list>argument)[index])


cdef class Data(Parameter):
    """A pointer. Its count is at `length_word`, and its datatype follows that."""

    cdef object read(self, long* words):
        return pointer_to(words[self.word], self.number(words, self.length_word), <int>words[self.length_word + 1])


cdef class LeftOperand(Data):
    """The send buffer of a non-blocking reduction.

    MPICH copies it as the call starts, and libraries have come to rely on that: FEniCSx 0.10 scans a variable that goes
    out of scope before it waits. So a small one is copied here too, except for `--check`, which reports the mistake.
    """

    cdef object read(self, long* words):
        spec = Data.read(self, words)
        if type(spec) is Pointer:
            (<Pointer>spec).copies_few = not usage.is_on
        return spec


cdef class Blocks(Parameter):
    """A pointer, counts, displacements, and a datatype or an array of them."""

    cdef bint is_typed, is_far

    cdef object read(self, long* words):
        spec = pointer_to(words[self.word], 0, <int>words[self.word + 3])
        if type(spec) is not Pointer:
            return spec
        cdef Pointer pointer = <Pointer>spec
        pointer.counts, pointer.displacements = <void*>words[self.word + 1], <void*>words[self.word + 2]
        pointer.has_wide_counts, pointer.has_wide_displacements = self.is_wide, self.is_wide or self.is_far
        pointer.datatypes = <int*>words[self.word + 3] if self.is_typed else NULL
        return pointer


cdef class Memory(Parameter):
    """A pointer and a number of bytes."""

    cdef object read(self, long* words):
        if words[self.word] == AUTOMATIC:
            return BUFFER_AUTOMATIC
        return bytes_from(words[self.word], self.number(words, self.word + 1))


cdef class Target(Handle):
    """The displacement, count and datatype in a window."""

    cdef object read(self, long* words):
        return words[self.word], self.number(words, self.word + 1), self.handle_for(<int>words[self.word + 2])


cdef dict NUMBERS = {
    **dict.fromkeys(("int", "count", "long", "pointer", ">int", ">count", ">long"), Number),
    **dict.fromkeys(("&int", "&count", "&long"), StoredNumber),
    **dict.fromkeys(("int[]", "count[]", "long[]", ">int[]", ">long[]", "&int[]"), Numbers),
    **{">address": Address, ">done": Done, ">index": Index, "counts": Counts, "range[]": Ranges},
    **{"=int": Result, "=long": Result, "=double": RealResult, "status": OneStatus, "status[]": Statuses},
}


@cython.final
cdef class Prototype:
    cdef readonly list inputs, outputs
    cdef readonly int words
    cdef bint is_large, is_nonblocking, has_wide_length
    cdef int length_word

    def __init__(self, kinds, bint is_large):
        self.inputs, self.outputs, self.is_large, self.length_word = [], [], is_large, -1
        self.is_nonblocking = ">Request" in kinds and "Info" not in kinds
        for kind in kinds:
            self.words += self.add(kind)

    cdef int add(self, str kind) except -1:
        """Returns the number of C parameters that the kind stands for."""
        cdef Blocks blocks
        cdef Text text
        bare = kind.strip(">&=[]")
        if kind in ("length", "many"):
            self.length_word, self.has_wide_length = self.words, kind == "many" and self.is_large
        elif kind in NUMBERS:
            is_wide = bare in ("long", "pointer", "address") or (self.is_large and "count" in kind)
            self.put(NUMBERS[kind](), kind, is_wide)
            return kind[0] != "="
        elif kind == ">indices":
            self.put(Indices(), kind, False)
            return 2
        elif bare.startswith("text"):
            text = self.put(Text(), kind, False)
            text.room = int(kind.partition("/")[2] or 0)
        elif kind == ">length":
            (<Text>self.outputs[-1]).has_length = True
        elif kind in ("data", "items", "operands"):
            return self.add_data(kind)
        elif kind in ("blocks", "typed", "far_typed"):
            blocks = self.put(Blocks(), kind, self.is_large)
            blocks.is_typed, blocks.is_far = kind != "blocks", kind == "far_typed"
            return 4
        elif kind in ("memory", "far_memory"):
            self.put(Memory(), kind, self.is_large or kind == "far_memory")
            return 2
        elif kind == "target":
            self.put(Target(MPI.Datatype), kind, self.is_large).family = None
            return 3
        elif kind != "-":
            self.add_handle(kind, MPI.Datatype if bare == "Type" else getattr(MPI, bare))
        return 1

    cdef int add_data(self, str kind) except -1:
        """`operands` are two pointers with one count and datatype. `items` also passes the datatype, first."""
        cdef int pointers = 2 if kind == "operands" else 1
        cdef Parameter data
        if kind == "items":
            data = self.put(Handle(MPI.Datatype), kind, False)
            data.word = self.words + 2
        for index in range(pointers):
            data = LeftOperand() if self.is_nonblocking and index < pointers - 1 else Data()
            self.put(data, kind, self.is_large)
            data.word, data.length_word = self.words + index, self.words + pointers
        return pointers + 2

    cdef void add_handle(self, str kind, family) except *:
        if kind.endswith("[]"):
            self.put((Requests if kind[0] == "&" else Handles)(family), kind.lstrip("&"), False)
        elif kind == ">Type" and self.is_large:
            self.put(LargeType(family), kind, False)
        else:
            self.put((StoredHandle if kind[0] == "&" else Handle)(family), kind.lstrip("&"), False)

    cdef Parameter put(self, Parameter parameter, str kind, bint is_wide):
        parameter.word, parameter.is_wide = self.words, is_wide
        parameter.length_word, parameter.has_wide_length = self.length_word, self.has_wide_length
        if kind[0] not in ">=":
            self.inputs.append(parameter)
        if kind[0] in ">=&":
            self.outputs.append(parameter)
        return parameter
