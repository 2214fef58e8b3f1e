cpdef enum:  # What an operation is.
    SEND = 0
    RECEIVE = 1
    PROBE = 2
    CLAIM = 3
    TASK = 4
    AGREEMENT = 5

cpdef enum:  # Why an operation failed.
    SUCCEEDED = 0
    TRUNCATED = 1
    PEER_FAILED = 2
    REVOKED = 3
    RAISED = 4

cpdef enum:  # What has become of a peer.
    ALIVE = 0
    LEAVING = 1
    LEFT = 2
    DEAD = 3
