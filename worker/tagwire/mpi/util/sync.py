"""Taking turns: a sequential block, a shared counter, a mutex, a condition variable and a semaphore.

Making or freeing any but the first is collective. They coordinate ranks, and not the threads of one rank.

A mutex is the exclusive lock of a window. A rank that has to wait for one of the others adds itself to a queue in a
window, and then blocks in a receive until its turn comes. Either way it uses no CPU, and is served in its turn.
"""

import operator
from array import array
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

from tagwire.mpi import MPI

__all__ = ["Condition", "Counter", "Mutex", "Semaphore", "Sequential"]

T = TypeVar("T")


class Sequential:
    """A block that the ranks of `comm` run one after another, in rank order. It uses messages with `tag`."""

    def __init__(self, comm: MPI.Intracomm, tag: int = 0) -> None:
        self.comm = comm
        self.tag = tag

    def begin(self) -> None:
        """Waits until the previous rank has ended its block."""
        if self.comm.rank > 0:
            self.comm.Recv(bytearray(), self.comm.rank - 1, self.tag)

    def end(self) -> None:
        """Lets the next rank begin."""
        if self.comm.rank + 1 < self.comm.size:
            self.comm.Send(b"", self.comm.rank + 1, self.tag)

    def __enter__(self) -> Self:
        self.begin()
        return self

    def __exit__(self, *exc: object) -> None:
        self.end()


def _named(win: MPI.Win, kind: str) -> MPI.Win:
    """Reports then speak of, say, "the Mutex from farm.py:12"."""
    win.Set_name(win._live_().core.comm.name.replace("window", kind, 1))
    return win


def _comm_of(win: MPI.Win) -> MPI.Intracomm:
    """The window's own, for a `Dup`."""
    return MPI.Intracomm._of_(win._live_().comm)


def _window_of(values: "array[Any]", root: int, name: str, comm: MPI.Intracomm, info: MPI.Info) -> MPI.Win:
    """A window in which only `root` has memory. That holds `values` by the time any rank returns."""
    data = memoryview(values).cast("B")
    win = _named(MPI.Win.Allocate(len(data) if comm.rank == root else 0, values.itemsize, info, comm), name)
    if comm.rank == root:
        win.Lock(root)
        win.Put(data, root)
        win.Unlock(root)
    comm.Barrier()
    return win


class Counter:
    """A number on rank `root`, which any rank reads and increases in one step. `typecode` is as in `array`."""

    def __init__(
        self,
        start: float = 0,
        step: float = 1,
        *,
        typecode: str = "i",
        comm: MPI.Intracomm = MPI.COMM_SELF,
        info: MPI.Info = MPI.INFO_NULL,
        root: int = 0,
    ) -> None:
        if not 0 <= root < comm.size:
            raise ValueError(f"root is {root}, but the communicator has ranks 0 to {comm.size - 1}")
        self._datatype = MPI.Datatype.fromcode(typecode)
        self._start: array[Any] = array(typecode, [start])
        self._step = step
        self._root = root
        self._win = _window_of(self._start, root, "Counter", comm, info)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self.next()

    def next(self, incr: float | None = None) -> Any:
        """Adds `incr`, or else the step, and returns the value from before."""
        win, root = self._win, self._root
        if not win:
            raise RuntimeError("counter already freed")
        amount: array[Any] = array(self._start.typecode, [self._step if incr is None else incr])
        before = amount[:]
        win.Lock(root, MPI.LOCK_SHARED, MPI.MODE_NOCHECK)  # No rank ever asks for an exclusive lock.
        try:
            win.Fetch_and_op([amount, self._datatype], [before, self._datatype], root)
        finally:
            win.Unlock(root)
        return before[0]

    def free(self) -> None:
        """Frees the counter, on all ranks together."""
        self._win.free()


class _WaitQueue:
    """Ranks in the order of their arrival, and one number, which are kept on rank 0.

    A `with` block has them to itself, as `ranks` and `value`, and its changes are stored unless it raises. A rank that
    has joined the queue calls `sleep`, and is sent exactly one message by `wake`. That message waits for its receive,
    so it does not matter which of the two calls comes first.
    """

    def __init__(self, name: str, comm: MPI.Intracomm, info: MPI.Info, value: int = 0) -> None:
        # The value, the length of the queue, and room for every rank.
        self._cells = array("q", [value, 0] + [0] * comm.size)
        self._buffer = [self._cells, MPI.LONG_LONG]
        self.value = value
        self.ranks = array("q")
        self.rank = comm.rank
        self.comm = comm.Dup()
        self.comm.Set_name(f"a {name}")  # Diagnosis knows these names, as `WAKEUPS`.
        self.comm.Set_errhandler(MPI.ERRORS_RETURN)
        self._win = _window_of(self._cells, 0, name, self.comm, info)

    def __enter__(self) -> Self:
        win, cells = self._win, self._cells
        win.Lock(0)
        try:
            win.Get(self._buffer, 0)
            win.Flush(0)
        except BaseException:
            win.Unlock(0)
            raise
        self.value, self.ranks = cells[0], cells[2 : 2 + cells[1]]
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        cells, length = self._cells, len(self.ranks)
        try:
            # A block either adds ranks or removes them, so the first two cells tell whether it changed anything.
            if error is None and (self.value != cells[0] or length != cells[1]):
                cells[0], cells[1], cells[2 : 2 + length] = self.value, length, self.ranks
                self._win.Put([cells, 2 + length, MPI.LONG_LONG], 0)
        finally:
            self._win.Unlock(0)

    def take(self, count: int) -> "array[int]":
        """Removes and returns the first `count` ranks, or all if there are fewer."""
        taken = self.ranks[:count]
        del self.ranks[:count]
        return taken

    def sleep(self) -> None:
        """Blocks until another rank wakes this one."""
        try:
            self.comm.Recv(bytearray())
        except BaseException:
            # This rank stays in the queue, but will never take its turn or pass it on. Those behind it must fail too.
            self.comm.Revoke()
            raise

    def wake(self, ranks: Iterable[int]) -> None:
        """Ends the `sleep` of these ranks."""
        for rank in ranks:
            try:
                self.comm.Send(b"", rank)
            except MPI.Exception as error:
                # The caller has done its part. Those who wait learn of a failure from their own receives.
                if error.Get_error_class() not in (MPI.ERR_PROC_FAILED, MPI.ERR_REVOKED):
                    raise

    def free(self) -> None:
        """Frees the queue, on all ranks together."""
        try:
            self._win.free()
        finally:
            self.comm.free()


class Mutex:
    """A lock that one rank holds at a time. With `recursive`, its holder may acquire it again.

    If its holder or rank 0 dies, the ranks that wait for it raise `ERR_PROC_FAILED`, and so does any later `acquire`.
    """

    def __init__(
        self, *, recursive: bool = False, comm: MPI.Intracomm = MPI.COMM_SELF, info: MPI.Info = MPI.INFO_NULL
    ) -> None:
        self._recursive = recursive
        self._count = 0
        self._win = _named(MPI.Win.Allocate(0, 1, info, comm), "Mutex")

    def _live_window(self) -> MPI.Win:
        if not self._win:
            raise RuntimeError("mutex already freed")
        return self._win

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *exc: object) -> None:
        # A Condition's wait that fails leaves the mutex unheld, and its error must not be hidden by another.
        if self._count or not any(exc):
            self.release()

    def acquire(self, blocking: bool = True) -> bool:
        """Takes the mutex, and returns whether it did. Without `blocking`, it does not wait for another holder."""
        win = self._live_window()
        if self._count:
            if not self._recursive:
                raise RuntimeError("cannot acquire already held mutex")
            self._count += 1
            return True
        if blocking:
            win.Lock(0)
        elif not win._try_lock_(0):
            return False
        self._count = 1
        return True

    def release(self) -> None:
        """Undoes one `acquire`. The last one passes the mutex to the rank that has waited longest."""
        win = self._live_window()
        if not self._count:
            raise RuntimeError("cannot release unheld mutex")
        self._count -= 1
        if not self._count:
            win.Unlock(0)

    def locked(self) -> bool:
        """Whether this rank holds the mutex."""
        return self.count() > 0

    def count(self) -> int:
        """How many times this rank has acquired the mutex and not released it."""
        self._live_window()
        return self._count

    def _release_fully(self) -> int:
        """Returns the count that this rank had."""
        count = self._count
        if count:
            self._count = 1
            self.release()
        return count

    def free(self) -> None:
        """Frees the mutex, on all ranks together. Its holder releases it first."""
        self._count = 0
        self._win.free()


class Condition:
    """A condition variable, on `mutex` and its ranks or else on a new mutex of `comm`.

    Any rank could notify, so the death of any makes `wait` raise `MPI.Exception`, without the mutex.
    """

    def __init__(
        self,
        mutex: Mutex | None = None,
        *,
        recursive: bool = True,
        comm: MPI.Intracomm = MPI.COMM_SELF,
        info: MPI.Info = MPI.INFO_NULL,
    ) -> None:
        self._owns_mutex = mutex is None
        self._mutex = Mutex(recursive=recursive, comm=comm, info=info) if mutex is None else mutex
        self._queue: _WaitQueue | None = _WaitQueue("Condition", _comm_of(self._mutex._live_window()), info)

    def _live_queue(self, held_to: str = "") -> _WaitQueue:
        if self._queue is None:
            raise RuntimeError("condition already freed")
        if held_to and not self._mutex.locked():
            raise RuntimeError(f"cannot {held_to} on unheld mutex")
        return self._queue

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *exc: object) -> None:
        self._mutex.__exit__(*exc)

    def acquire(self, blocking: bool = True) -> bool:
        """Acquires the mutex."""
        self._live_queue()
        return self._mutex.acquire(blocking)

    def release(self) -> None:
        """Releases the mutex."""
        self._live_queue()
        self._mutex.release()

    def locked(self) -> bool:
        """Whether this rank holds the mutex."""
        return self._mutex.locked()

    def wait(self) -> bool:
        """Releases the mutex until another rank notifies this one, and then takes it back. Returns True."""
        with self._live_queue("wait") as queue:
            queue.ranks.append(queue.rank)
        count = self._mutex._release_fully()
        queue.sleep()
        self._mutex.acquire()
        self._mutex._count = count
        return True

    def wait_for(self, predicate: Callable[[], T]) -> T:
        """Waits until `predicate` gives something true, and returns that."""
        while not (result := predicate()):
            self.wait()
        return result

    def notify(self, n: int = 1) -> int:
        """Wakes up to `n` ranks, beginning with the one that has waited longest. Returns how many it woke."""
        with self._live_queue("notify") as queue:
            woken = queue.take(max(n, 0))
        queue.wake(woken)
        return len(woken)

    def notify_all(self) -> int:
        """Wakes all ranks that wait, and returns their number."""
        return self.notify(self._live_queue().comm.size)

    def free(self) -> None:
        """Frees the condition, on all ranks together. A mutex that was given is only released."""
        if self._queue is not None:
            self._mutex._release_fully()
            queue, self._queue = self._queue, None
            try:
                queue.free()
            finally:
                if self._owns_mutex:
                    self._mutex.free()


class Semaphore:
    """`value` permits, which ranks take and give back. If `bounded`, there can never be more than at first.

    Any rank could release, so the death of any makes a waiting `acquire` raise `MPI.Exception`.
    """

    def __init__(
        self,
        value: int = 1,
        *,
        bounded: bool = True,
        comm: MPI.Intracomm = MPI.COMM_SELF,
        info: MPI.Info = MPI.INFO_NULL,
    ) -> None:
        if value < 0:
            raise ValueError("initial value must be non-negative")
        self._limit = value if bounded else None
        # Ranks wait only while the value is 0. A permit goes straight to the first, so no newcomer can overtake it.
        self._queue: _WaitQueue | None = _WaitQueue("Semaphore", comm, info, value)

    def _live_queue(self) -> _WaitQueue:
        if self._queue is None:
            raise RuntimeError("semaphore already freed")
        return self._queue

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *exc: object) -> None:
        self.release()

    def acquire(self, blocking: bool = True) -> bool:
        """Takes a permit, and returns whether it did. Without `blocking`, it does not wait for one."""
        with self._live_queue() as queue:
            if queue.value:
                queue.value -= 1
                return True
            if not blocking:
                return False
            queue.ranks.append(queue.rank)
        queue.sleep()
        return True

    def release(self, n: int = 1) -> None:
        """Gives `n` permits, first to the ranks that have waited longest."""
        if operator.index(n) < 1:
            raise ValueError("increment must be one or more")
        with self._live_queue() as queue:
            if self._limit is not None and queue.value + n > self._limit:
                raise ValueError("semaphore released too many times")
            woken = queue.take(n)
            queue.value += n - len(woken)
        queue.wake(woken)

    def free(self) -> None:
        """Frees the semaphore, on all ranks together."""
        if self._queue is not None:
            queue, self._queue = self._queue, None
            queue.free()
