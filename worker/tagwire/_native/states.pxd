cpdef enum:  # What an operation is.
    SEND = 0
    RECEIVE = 1
    PROBE = 2
    CLAIM = 3
    TASK = 4
    AGREEMENT = 5
    ACCESS = 6  # A one-sided request that awaits its answer.
    LOCK = 7  # Its tag is the mode.
    EXPOSURE = 8  # A rank that is leaving serves a window until this peer leaves too.
    REQUEST = 9  # It awaits the broker's answer, which needs no other rank's call.
    ACCEPT = 10  # These two wait for each other at a port, whose number is their tag.
    CONNECT = 11

cpdef enum:  # Why an operation failed.
    SUCCEEDED = 0
    TRUNCATED = 1
    PEER_FAILED = 2
    REVOKED = 3
    RAISED = 4
    MISMATCHED = 5  # A collective's message is of another size, or of a call with other sizes.
    PEER_MISMATCHED = 6  # Another rank has found that out.
    PEER_RAISED = 7  # Another rank has left the collective with some other error.
    OUTSIDE_WINDOW = 8

cpdef enum:  # What has become of a peer.
    ALIVE = 0
    LEAVING = 1
    LEFT = 2
    DEAD = 3

cpdef enum:  # Special ranks, tags and indexes, with the values of MPICH's ABI.
    ANY_SOURCE = -2
    PROC_NULL = -1
    ANY_TAG = -1
    UNDEFINED = -32766
    LARGEST_TAG = 0x7FFF_FFFF  # That a status holds.

cpdef enum:  # The bits of a send's mode.
    STANDARD = 0
    SYNCHRONOUS = 1
    BUFFERED = 2
    PICKLED = 4
    BUFFERED_TO_SELF = 8  # tagwire's own API promises that, and MPI does not.
