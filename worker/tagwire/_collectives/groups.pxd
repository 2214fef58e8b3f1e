from tagwire._collectives.call cimport Participants

cpdef tuple groups_of(Participants whole, int rank)
cpdef Participants own_group(Participants whole)
cpdef Participants from_root(Participants whole, int root)
cdef Participants _among(Participants whole, list ranks)
