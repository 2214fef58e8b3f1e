from tagwire._engine.operation cimport Operation, Scope

cpdef void note(tuple key) except *
cpdef void compare_types(Operation receive) except *
cpdef void compare_parts(Scope scope, long long tag, int site) except *
