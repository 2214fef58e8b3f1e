"""What a worker's snapshots say of a rank in the debugger."""

from support.jobs import write_program
from support.processes import wait_until
from tagwire_broker.core.broker import Broker
from tagwire_common.protocol.debugging import DebugRequest
from tagwire_common.protocol.messages import Snapshot
from tagwire_common.spec import Program, RunSpec
from tagwire_common.system.loop import Loop
from tagwire_worker.context import WorkerContext
from tagwire_worker.host.network import Network
from tagwire_worker.uplink.in_process import InProcessUplink
from tagwire_worker.worker import Worker

PROGRAM = """\
    import tagwire
    comm = tagwire.world()
    if comm.rank == 1:
        breakpoint()
    comm.barrier()
    while True:
        __import__("time").sleep(600)
"""


def test_a_rank_shows_as_debugged_until_it_goes_on(tmp_path):
    loop, lines, ended = Loop(), [], []
    broker = Broker(loop, on_finished=lambda job, _: ended.append(job))

    def deliver(peer, message):
        if isinstance(message, Snapshot):
            lines[:] = [rank.debugged_at and rank.debugged_at.line for rank in message.ranks]
        broker.worker_said(peer, message)

    def run_until(condition):
        wait_until(lambda: loop.run_once(0.05) or condition())

    uplink = InProcessUplink(loop, deliver, lambda: False)
    uplink.open(Worker(WorkerContext(loop, uplink, Network(), 2), "worker"))
    job = broker.submit(RunSpec(programs=[Program([str(write_program(tmp_path, PROGRAM))], 2)], name="job"))
    record = broker.scheduler.records[job]
    try:
        run_until(lambda: lines == [None, 4] and broker.debug_relay.breakpoints(record))
        [stopped] = broker.debug_relay.breakpoints(record)
        broker.debug_relay.exchange(record, DebugRequest(1, stopped.id, "session", action="dismiss"), id)
        run_until(lambda: lines == [None, None])
    finally:
        broker.cancel(job, "kill")
        run_until(lambda: ended)
        loop.close()
    assert ended[0].cause == "cancelled"
