"""Equal blocks that pass through other ranks on their way, so that no rank handles many messages."""

from tagwire._collectives import patterns
from tagwire._collectives.call import Call
from tagwire._collectives.schedule import Schedule, even_spans, scratch
from tagwire._collectives.trees import Node, Subtree


def gather(call: Call, send: memoryview | None, recv: memoryview | None) -> Schedule[None]:
    node = call.tree_position()
    whole, block = _subtree_buffer(call, node, recv, send)
    if node.children:
        yield [call.receive(whole[_span_of(child, node, block)], child.head) for child in node.children]
    if send is not None and whole is not send:
        call.keep(send, whole[(call.rank - node.start) * block :][:block])
    if node.parent is not None:
        yield (call.send(whole, node.parent),)


def scatter(call: Call, send: memoryview | None, recv: memoryview | None) -> Schedule[None]:
    node = call.tree_position()
    whole, block = _subtree_buffer(call, node, send, recv)
    if node.parent is not None:
        yield (call.receive(whole, node.parent),)
    yield [call.send(whole[_span_of(child, node, block)], child.head) for child in node.children]
    if recv is not None and whole is not recv:
        call.keep(whole[(call.rank - node.start) * block :][:block], recv)


def allgather(call: Call, send: memoryview | None, recv: memoryview) -> Schedule[None]:
    blocks = _blocks(call, recv)
    if send is not None:
        call.keep(send, blocks[call.rank])
    yield from patterns.allgather_blocks(call, blocks)


def alltoall(call: Call, send: memoryview, recv: memoryview) -> Schedule[None]:
    payloads = yield from patterns.relay_payloads(call, _blocks(call, send))
    for payload, block in zip(payloads, _blocks(call, recv), strict=True):
        call.keep(payload, block)


def _subtree_buffer(
    call: Call, node: Node, at_root: memoryview | None, own: memoryview | None
) -> tuple[memoryview, int]:
    """Room for the blocks that pass through this rank, and the length of one."""
    if node.parent is None:
        assert at_root is not None
        return at_root, len(at_root) // call.size
    assert own is not None
    return scratch((node.stop - node.start) * len(own)) if node.children else own, len(own)


def _span_of(child: Subtree, node: Node, block: int) -> slice:
    return slice((child.start - node.start) * block, (child.stop - node.start) * block)


def _blocks(call: Call, whole: memoryview) -> list[memoryview]:
    return [whole[span] for span in even_spans(len(whole), call.size)]
