"""The table of mistakes. mistakes.pyi documents it."""

cimport tagwire._native.contents as contents
cimport tagwire._native.sites as sites

cdef enum:
    MOST_MISTAKES = 4096

counts = {}
on_new = id


cpdef void note(tuple key) except *:
    count = counts.get(key, 0)
    if count or len(counts) < MOST_MISTAKES:
        counts[key] = count + 1
        if not count:
            on_new(key)


cpdef void compare_types(Operation receive) except *:
    if receive.has_odd_type:
        receive.has_odd_type = False
        note_odd_type(receive, receive.site or sites.here(), False)


cpdef void compare_parts(Scope scope, long long tag, int site) except *:
    cdef Operation part
    if scope.odd_parts:
        parts = scope.odd_parts.pop(tag, {})
        # If this rank's own two buffers differ, the others' blocks only repeat that.
        own = parts.get(scope.members[scope.rank])
        for part in parts.values() if own is None or (<Operation>own).failure else [own]:
            if part.failure:
                note(("count", site or sites.here(), part.peer, part.found_label >> contents.BITS))
            else:
                note_odd_type(part, site or sites.here(), True)


cdef void note_odd_type(Operation receive, int site, bint is_collective) except *:
    cdef int expected = receive.label & contents.SIGNATURE, found = receive.found_label & contents.SIGNATURE
    if expected & contents.ELEMENT == contents.MIXED and receive.result is not None:
        # A message may be shorter than its receive, and end within an item.
        expected = receive.result.layout.signature_of_prefix(receive.nbytes)
        if not contents.conflict(expected, found):
            return
    cdef int own = expected & contents.ELEMENT, other = found & contents.ELEMENT
    if contents.conflict(own, other) or other == contents.MIXED:
        kind, expected, found = "type", own, other
    else:
        kind, expected, found = "order", expected & contents.ORDER, found & contents.ORDER
    note((kind, site, receive.peer, receive.found_label >> contents.BITS, expected, found, is_collective))
