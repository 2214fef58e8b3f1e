"""`python -m mpi4py.bench`: the checks that installation guides run. `tagwire bench` measures more."""

import argparse
import statistics
from collections.abc import Sequence
from typing import Any

from tagwire import mpi

__all__ = ["helloworld", "main", "pingpong", "ringtest"]


def _parse(command: str, args: Sequence[str] | None, *numbers: tuple[str, str, int, str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"python -m mpi4py.bench {command}")
    parser.add_argument("-q", "--quiet", action="store_true", help="print nothing")
    for short, long, default, meaning in numbers:
        parser.add_argument(short, long, type=int, default=default, help=meaning)
    if command == "pingpong":
        parser.add_argument("-p", "--pickle", action="store_true", help="send objects, not buffers")
        parser.add_argument("--no-header", action="store_true", help="print only the figures")
    return parser.parse_args(args)


def helloworld(comm: Any, args: Sequence[str] | None = None, verbose: bool = True) -> str:
    """Each rank says who it is."""
    from tagwire.mpi import MPI

    options = _parse("helloworld", args)
    rank, size = comm.Get_rank(), comm.Get_size()
    line = f"Hello, World! I am process {rank:{len(str(size - 1))}} of {size} on {MPI.Get_processor_name()}.\n"
    lines = comm.gather(line)
    if lines and verbose and not options.quiet:
        print(*lines, sep="", end="", flush=True)
    return line


def ringtest(comm: Any, args: Sequence[str] | None = None, verbose: bool = True) -> str:
    """Times a message's way around all ranks."""
    from tagwire.mpi import MPI

    options = _parse(
        "ringtest",
        args,
        ("-n", "--size", 1, "bytes in the message"),
        ("-s", "--skip", 0, "rounds before the clock starts"),
        ("-l", "--loop", 1, "rounds to time"),
    )
    rank, size = comm.Get_rank(), comm.Get_size()
    sent, message = b"*" * options.size, bytearray(options.size)

    def circle(rounds: int) -> float:
        start = MPI.Wtime()
        for _ in range(rounds):
            if rank == 0:
                comm.Sendrecv(sent, 1 % size, 0, message, size - 1, 0)
            else:
                comm.Recv(message, rank - 1, 0)
                comm.Send(message, (rank + 1) % size, 0)
            if message != sent:
                raise RuntimeError(f"rank {rank}: the message changed on its way around the ring")
        return MPI.Wtime() - start

    comm.Barrier()
    circle(options.skip)
    line = (
        f"time for {options.loop} loops = {circle(options.loop):g} seconds ({size} processes, {options.size} bytes)\n"
    )
    if rank == 0 and verbose and not options.quiet:
        print(line, end="", flush=True)
    return line


def pingpong(comm: Any, args: Sequence[str] | None = None, verbose: bool = True) -> list[tuple[int, float, float]]:
    """Times messages between the first two ranks. Returns each size with the mean and deviation of its one-way time."""
    options = _parse(
        "pingpong",
        args,
        ("-m", "--min-size", 1, "bytes in the smallest message"),
        ("-n", "--max-size", 1 << 26, "bytes in the largest message"),
        ("-s", "--skip", 100, "round trips before the clock starts"),
        ("-l", "--loop", 10_000, "round trips to time; fewer for large messages"),
    )
    shown = comm.Get_rank() == 0 and verbose and not options.quiet
    if shown and not options.no_header:
        print("# MPI PingPong Test\n# Size [B]  Bandwidth [MB/s] | Time Mean [s] ± StdDev [s]  Samples")
    figures = []
    for nbytes in (1 << bit for bit in range(options.max_size.bit_length()) if 1 << bit >= options.min_size):
        trips = max(min(options.loop, max((1 << 28) // nbytes, 10)), 1)
        skip = min(options.skip, trips)
        times = _one_way_times(comm, nbytes, skip + trips, options.pickle)[skip:]
        mean, deviation = statistics.fmean(times), statistics.pstdev(times)
        figures.append((nbytes, mean, deviation))
        if shown:
            print(f"{nbytes:10} {nbytes / mean / 1e6:17.2f} | {mean:.7e} ± {deviation:.4e} {trips:8}", flush=True)
    return figures


def _one_way_times(comm: Any, nbytes: int, trips: int, as_objects: bool) -> list[float]:
    from tagwire.mpi import MPI

    rank, outgoing, incoming = comm.Get_rank(), bytearray(nbytes), bytearray(nbytes)
    peer = 1 - rank if rank < 2 else MPI.PROC_NULL
    send, receive, into = (comm.send, comm.recv, None) if as_objects else (comm.Send, comm.Recv, incoming)
    if comm.Get_size() == 1:
        send, peer = comm.isend if as_objects else comm.Isend, 0
    comm.Barrier()
    times = []
    for _ in range(trips):
        start = MPI.Wtime()
        if rank == 0:
            send(outgoing, peer, 0)
        receive(into, peer, 0)
        if rank:
            send(outgoing, peer, 0)
        times.append((MPI.Wtime() - start) / 2)
    return times


def main(args: Sequence[str] | None = None) -> None:
    commands = {command.__name__: command for command in (helloworld, ringtest, pingpong)}
    parser = argparse.ArgumentParser(prog="python -m mpi4py.bench")
    parser.add_argument("--threads", action=argparse.BooleanOptionalAction, default=mpi.rc.threads)
    parser.add_argument("--thread-level", choices=["single", "funneled", "serialized", "multiple"], default="multiple")
    parser.add_argument("command", choices=commands)
    parser.add_argument("args", nargs=argparse.REMAINDER)
    options = parser.parse_args(args)
    mpi.rc(threads=options.threads, thread_level=options.thread_level)
    from tagwire.mpi import MPI

    commands[options.command](MPI.COMM_WORLD, options.args)


if __name__ == "__main__":
    main()
