"""Reading a process's Python stacks from its memory."""

import argparse
import ctypes
import math
import os
import random
import threading
from types import CodeType

from msgspec.structs import replace

from support.processes import wait_until
from tagwire._rank.interpreter import frame_layout, other_threads
from tagwire_worker.ranks.frames import line_at, read_stacks


def code_objects(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def test_lines_are_those_that_python_gives():
    codes = list(code_objects(argparse.__loader__.get_code("argparse")))
    assert len(codes) > 100
    for code in codes:
        for start, end, line in code.co_lines():
            for offset in (start, end - 2):
                assert line_at(code.co_linetable, code.co_firstlineno, offset // 2) == line


def test_a_stack_is_the_one_that_python_gives():
    source = """
def größe(lock):
    yield lock.acquire()

class Built:
    def __init__(self, lock):
        sorted([1], key=lambda _: 関数(lock))

def 関数(lock):
    list(größe(lock))
"""
    names, lock = {}, threading.Lock()
    exec(compile(source, "/somewhere/🐍.py", "exec"), names)
    thread = threading.Thread(target=names["Built"], args=[lock])
    with lock:
        thread.start()
        wait_until(lambda: [frame.line for frame in other_threads()[thread.ident].frames[:1]] == [3])
        expected = other_threads()[thread.ident].frames[::-1]
        stacks = read_stacks(os.getpid(), frame_layout(), math.inf)
    thread.join()
    assert [frame.function for frame in expected[-4:]] == ["__init__", "<lambda>", "関数", "größe"]
    assert stacks[-1] == expected
    assert "test_a_stack_is_the_one_that_python_gives" in [frame.function for frame in stacks[0]]


def test_memory_that_makes_no_sense_gives_no_stack():
    chance, words = random.Random(0), (ctypes.c_uint64 * 512)()
    start = ctypes.addressof(words)
    for _ in range(200):
        words[:] = [chance.choice([start + 8 * chance.randrange(256), chance.getrandbits(64), 0]) for _ in words]
        assert read_stacks(os.getpid(), replace(frame_layout(), oldest_thread=start), math.inf) == []
