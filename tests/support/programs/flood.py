"""Every other rank floods rank 0, which receives nothing until they have come to a stand. Rank 0 reports in JSON."""

import argparse
import ctypes
import json
import mmap
import struct
import time
from pathlib import Path

import tagwire

parser = argparse.ArgumentParser()
parser.add_argument("counters", type=Path, help="an empty file, in which the senders count what they have sent")
parser.add_argument("--messages", type=int, required=True, help="from each sender")
parser.add_argument("--size", type=int, default=8)
parser.add_argument("--isend", action="store_true", help="start every send before waiting for any")
parser.add_argument("--own-tags", action="store_true", help="give each message a tag of its own")
parser.add_argument("--probes", action="store_true", help="the receiver probes, with several wildcards and masks")
parser.add_argument("--hold-gil", action="store_true", help="the receiver holds the GIL while it does not receive")
parser.add_argument("--quiet", type=float, default=1.0, help="seconds without a send that count as a stand")
args = parser.parse_args()

NUMBER = struct.Struct("<q")
NO_SUCH_TAG = (1 << 63) - 1
comm = tagwire.world()


def memory(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


def flood(sent):
    buffer = bytearray(args.size)
    for number in range(args.messages):
        NUMBER.pack_into(buffer, 0, number)
        NUMBER.pack_into(buffer, args.size - NUMBER.size, number)
        comm.send_buffer(buffer, 0, number if args.own_tags else 0)
        sent[comm.rank] = number + 1


def flood_at_once(sent):
    """The sends share one body, so that the sender needs no memory for the flood."""
    body, requests = bytes(args.size - 2 * NUMBER.size), []
    for number in range(args.messages):
        mark = NUMBER.pack(number)
        requests.append(comm.isend_buffer([mark, body, mark], 0, number if args.own_tags else 0))
        sent[comm.rank] = number + 1
    tagwire.wait_all(requests)


def await_stand(sent):
    before = None
    while before != (now := sent.tolist()) or not all(now[1:]):
        before = now
        (ctypes.PyDLL(None) if args.hold_gil else ctypes.CDLL(None)).usleep(int(args.quiet * 1e6))
        for mask in (None, 0xFFFF << 47, NO_SUCH_TAG - 1, NO_SUCH_TAG - 2) if args.probes else ():
            assert comm.iprobe(tag=NO_SUCH_TAG, mask=mask) is comm.iprobe(1, NO_SUCH_TAG, mask=mask) is None
    return sum(now)


def receive_all(buffer):
    due, last = [0] * comm.size, args.size - NUMBER.size
    for _ in range(args.messages * (comm.size - 1)):
        message = comm.recv_into(buffer)
        marks = NUMBER.unpack_from(buffer)[0], NUMBER.unpack_from(buffer, last)[0]
        assert (message.nbytes, *marks) == (args.size, due[message.source], due[message.source])
        due[message.source] += 1
    return sum(due)


def main():
    with args.counters.open("r+b") as file:
        file.truncate(8 * comm.size)
        sent = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
    buffer = bytearray(b"\1" * args.size) if comm.rank == 0 else None
    idle = memory("VmRSS")
    comm.barrier()
    if comm.rank:
        (flood_at_once if args.isend else flood)(sent)
    else:
        ahead = await_stand(sent)
        began = time.monotonic()
        report = {"ahead": ahead, "received": receive_all(buffer), "seconds": time.monotonic() - began}
        print(json.dumps(report | {"idle": idle, "peak": memory("VmHWM")}))
    comm.barrier()


main()
