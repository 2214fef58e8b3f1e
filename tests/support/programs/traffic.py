"""Every rank sends every other numbered, checksummed messages, round after round, and carries on after deaths.

It ends once FOLDER/stop exists. FOLDER/RANK says how far a rank has come.
"""

import argparse
import json
import os
import random
import struct
import time
import zlib
from pathlib import Path

import tagwire

HEADER = struct.Struct("<qqI")
# Each mix is how many messages a round has for each peer, and the range of their sizes.
MIXES = {
    "eager": [(150, 0, 200), (20, 200, 60_000)],
    "rendezvous": [(1, 1_200_000, 3_000_000)],
    "all": [(40, 0, 200), (3, 200, 60_000), (1, 60_000, 300_000)],
}
ONE_HUGE_IN = 16

parser = argparse.ArgumentParser()
parser.add_argument("folder", type=Path)
parser.add_argument("--mix", choices=MIXES, default="all")
parser.add_argument("--pause", type=float, default=0.0, help="seconds between rounds")
args = parser.parse_args()

world = tagwire.world()
luck = random.Random(world.rank)
noise = luck.randbytes(4 << 20)
state = {"pid": os.getpid(), "rounds": 0, "messages": 0, "bytes": 0}


def sizes(round_):
    huge = MIXES["rendezvous"] if args.mix == "all" and round_ % ONE_HUGE_IN == ONE_HUGE_IN - 1 else []
    chosen = [luck.randrange(least, most) for count, least, most in MIXES[args.mix] + huge for _ in range(count)]
    luck.shuffle(chosen)
    return chosen


def send(comm, dest, round_, number, size):
    start = luck.randrange(len(noise) - size)
    body = noise[start : start + size]
    data = HEADER.pack(round_, number, zlib.crc32(body)) + body
    sync = args.mix == "all" and number % 10 == 0
    return (comm.isend if number % 2 else comm.isend_buffer)(data, dest, luck.randrange(1000), sync=sync)


def check(message, round_, number):
    data = memoryview(message.data)
    found, wanted = HEADER.unpack_from(data), (round_, number, zlib.crc32(data[HEADER.size :]))
    if found != wanted:
        raise AssertionError(f"from rank {message.source}: (round, number, checksum) is {found}, not {wanted}")
    state["messages"] += 1
    state["bytes"] += len(data)


def exchange_until_stopped(comm):
    peers = [rank for rank in range(comm.size) if rank != comm.rank]
    round_ = 0
    while True:
        lengths = sizes(round_)
        sends = [send(comm, peer, round_, number, size) for number, size in enumerate(lengths) for peer in peers]
        for number in range(len(lengths)):
            for peer in peers:
                check(comm.recv(peer), round_, number)
        tagwire.wait_all(sends)
        answers = comm.allgather((round_, (args.folder / "stop").exists()))
        assert [answer[0] for answer in answers] == [round_] * comm.size
        round_ += 1
        state["rounds"] += 1
        print("round", state["rounds"], flush=True)
        save()
        if any(answer[1] for answer in answers):
            return
        time.sleep(args.pause)


def save():
    draft = args.folder / f"{world.rank}.draft"
    draft.write_text(json.dumps(state))
    draft.replace(args.folder / str(world.rank))


def main():
    comm = world
    while True:
        try:
            exchange_until_stopped(comm)
            finished = True
        except (tagwire.PeerFailed, tagwire.Revoked):
            comm.revoke()
            finished = False
        if comm.agree(finished):
            return
        comm = comm.shrink()


main()
