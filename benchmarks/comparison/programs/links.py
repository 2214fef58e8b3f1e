"""One pair of ranks through each API. MPI's and tagwire's calls are bound as they are, with no wrapper to pay for."""

import os
import pickle
from functools import partial


class Link:
    def slowest(self, seconds):
        if self.rank == 0:
            self.send_object(seconds, self.peer)
        theirs = self.receive_object()
        if self.rank == 1:
            self.send_object(seconds, self.peer)
        return max(seconds, theirs)

    def out_of_band(self):
        """The calls that send and receive an object with its arrays outside the pickle."""
        return self.send_object, self.receive_object

    def close(self):
        """Most APIs finish when the program does."""


class Mpi(Link):
    def __init__(self):
        from mpi4py import MPI

        self.comm = comm = MPI.COMM_WORLD
        self.rank, self.peer = comm.rank, 1 - comm.rank
        self.send, self.receive = comm.Send, comm.Recv
        self.start_send, self.start_receive, self.wait_all = comm.Isend, comm.Irecv, MPI.Request.Waitall
        self.send_object, self.receive_object = comm.send, partial(comm.recv, None, self.peer)

    def out_of_band(self):
        from mpi4py.util import pkl5

        comm = pkl5.Intracomm(self.comm)
        return comm.send, partial(comm.recv, None, self.peer)


class Native(Link):
    def __init__(self):
        import tagwire

        comm = tagwire.world()
        peer = 1 - comm.rank
        self.rank, self.peer = comm.rank, peer
        self.send, self.receive = comm.send_buffer, comm.recv_into
        self.start_send, self.start_receive, self.wait_all = comm.isend_buffer, comm.irecv_into, tagwire.wait_all
        self.send_object, self.receive_object = comm.send, lambda: comm.recv(peer).data


class Pyzmq(Link):
    """Two PAIR sockets over loopback TCP: no tags, acknowledgements or flow control. It forks its own second rank."""

    def __init__(self, polling=False):
        import zmq

        reading, writing = os.pipe()
        self.child = os.fork()
        self.rank, self.peer = (0, 1) if self.child else (1, 0)
        self.socket = zmq.Context.instance().socket(zmq.PAIR)
        if self.child:
            os.write(writing, b"%d" % self.socket.bind_to_random_port("tcp://127.0.0.1"))
        else:
            self.socket.connect(f"tcp://127.0.0.1:{int(os.read(reading, 16))}")
        self.polling = polling
        self.events, self.readable = int(zmq.EVENTS), int(zmq.POLLIN)
        self.start_send, self.start_receive, self.wait_all = self.send, self.receive, len

    def send(self, buffer, _peer):
        self.socket.send(buffer, copy=False)  # pyzmq still copies what is under 64 KiB.

    def receive(self, buffer, _peer):
        self._poll()
        self.socket.recv_into(buffer)

    def send_object(self, value, peer):
        self.send(pickle.dumps(value, 5), peer)

    def receive_object(self):
        self._poll()
        return pickle.loads(self.socket.recv(copy=False))

    def out_of_band(self):
        def send(value, _peer):
            buffers = []
            head = pickle.dumps(value, 5, buffer_callback=buffers.append)
            self.socket.send_multipart([head, *buffers], copy=False)

        def receive():
            self._poll()
            head, *buffers = self.socket.recv_multipart(copy=False)
            return pickle.loads(head, buffers=buffers)

        return send, receive

    def close(self):
        self.socket.context.destroy(linger=1000)
        if self.child and os.waitpid(self.child, 0)[1]:
            raise SystemExit("the second rank failed")

    def _poll(self):
        while self.polling and not self.socket.get(self.events) & self.readable:
            os.sched_yield()  # libzmq's own threads need the cores too.


LINKS = {"mpi": Mpi, "native": Native, "pyzmq": Pyzmq, "pyzmq-polling": partial(Pyzmq, polling=True)}
