"""Bugs that the simulator must catch. Each replaces one function of the interpreted engine, planner or diagnosis."""

from tagwire._collectives.planner import Planner
from tagwire._engine.credit import Account
from tagwire._engine.engine import Engine
from tagwire._engine.failures import Failures
from tagwire._engine.matching import UnexpectedQueue
from tagwire._engine.one_sided import OneSided
from tagwire._engine.receiving import Receiver
from tagwire._engine.sending import Sender
from tagwire._engine.transfers import Transfers
from tagwire._native import headers, states
from tagwire._transport.frames import FramedTransport
from tagwire._transport.link import Link
from tagwire._transport.shm import ShmConnection
from tagwire_broker.diagnosis import proof

BUGS = {}


def bug(owner, name):
    """The decorated function takes the place of `owner.name`, and gets the original as its first argument."""

    def register(faulty):
        original = getattr(owner, name)
        BUGS[faulty.__name__] = lambda: setattr(owner, name, lambda *arguments: faulty(original, *arguments))

    return register


@bug(Link, "accept")
def repeated_frame_accepted(original, link, sequence, nbytes):
    return sequence == link.received or original(link, sequence, nbytes)


@bug(Link, "begin_round")
def only_one_retransmission(original, link, epoch):
    return link.epoch == 0 and original(link, epoch)


@bug(FramedTransport, "reopen_for")
def sent_frame_reopened(original, transport, connection):
    if connection is not None and transport.holder is connection:
        transport.wire.withdraw()
        transport.holder = None
    original(transport, connection)


@bug(UnexpectedQueue, "find")
def newest_message_matched(_, queue, wanted):
    return next((each for each in reversed(queue.entries()) if wanted.wants(each.context, each.peer, each.tag)), None)


@bug(Account, "spend")
def envelopes_free_of_charge(_, account, nbytes):
    account.bytes -= nbytes


@bug(Sender, "fits_inline")
def inline_send_ignores_credit(_, sender, peer, account, context, data):
    return peer.state == 0 and sender.is_eager(peer, context, data.nbytes)


@bug(Receiver, "fits_inline")
def inline_receive_takes_a_fragment(_, receiver, receive, packet):
    return packet.kind == headers.EAGER and receive.kind == states.RECEIVE


@bug(ShmConnection, "recall")
def recalled_loan_still_fetched(*_):
    pass


@bug(Transfers, "on_fragment")
def fragments_overlap(original, transfers, peer, message, packet):
    message.cursor = max(0, message.cursor - 1)
    return original(transfers, peer, message, packet)


@bug(Engine, "drained")
def exit_without_acknowledgement(_, engine):
    return not any(peer.state == 0 and (peer.held_count or peer.unanswered) for peer in engine.peers.known)


@bug(Failures, "dooms")
def receive_from_the_dead(*_):
    return False


@bug(proof, "_quiet")
def diagnosis_ignores_packets_in_flight(*_):
    return True


@bug(proof._Search, "_forwarding_helpers")
def diagnosis_forgets_forwarding(*_):
    return []


@bug(proof, "_completes_unasked")
def diagnosis_trusts_sync_sends(original, wait, need, peer):
    return original(wait, need, peer) or (need.kind == "send" and peer.exited)


@bug(Planner, "wait_for_receives")
def chunk_combined_before_it_arrives(*_):
    pass


@bug(OneSided, "flush")
def flush_asks_nothing(original, engine, window, target, is_local):
    return original(engine, window, target, True)


@bug(OneSided, "can_unlock")
def unlock_overtakes_a_get(original, engine, target):
    return target.table is None or original(engine, target)


@bug(OneSided, "access")
def access_overtakes_a_request(original, engine, window, target, access, prefers_request):
    if target.memory and target.memory.can_perform(access, prefers_request):
        target.memory.perform(access, 0, access.nbytes)
        return engine.finished
    return original(engine, window, target, access, prefers_request)


@bug(OneSided, "users")
def window_not_served_at_exit(original, engine):
    return []


@bug(OneSided, "_on_verdict")
def dead_holder_keeps_waiters(original, engine, window, target, verdict):
    if verdict < 0 or verdict == target.index:
        original(engine, window, target, verdict)
