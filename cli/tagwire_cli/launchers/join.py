"""`tagwire join`."""

import argparse
import os
import sys

import msgspec

from tagwire._rank.foreign_launcher import TASKS_VARIABLE, find_task
from tagwire_cli.launchers.parser import JobParser, checked, whole_number
from tagwire_cli.launchers.preflight import refusal
from tagwire_common.limits import MAX_LOCAL_RANKS, MAX_RANKS
from tagwire_common.option_types import PositiveDuration
from tagwire_common.programs import program_name
from tagwire_common.protocol.messages import Joining
from tagwire_common.spec import Program, RunSpec
from tagwire_common.statuses import DEADLOCK, TIMEOUT
from tagwire_common.system.user import user_name
from tagwire_worker.foreground.rank_files import RankFiles
from tagwire_worker.host.network import parse_host, parse_port_range

KEY_VARIABLE = "TAGWIRE_JOB_KEY"
DESCRIPTION = "Run one task of a Slurm or Kubernetes job, as ranks of a job on a standing broker."
EXAMPLES = """
srun -n 8 tagwire join program.py
srun -N 4 --ntasks-per-node 1 tagwire join --local-ranks 16 program.py
tagwire join --job-key nightly-42 --index 0 --tasks 2 program.py
"""


def make_parser() -> JobParser:
    parser = JobParser("join", "[OPTION...]", DESCRIPTION, EXAMPLES)
    add = parser.add_argument
    add(
        "--local-ranks",
        type=whole_number(1, MAX_LOCAL_RANKS),
        default=1,
        metavar="K",
        help="How many ranks this task runs. (default: 1)",
    )
    add(
        "--index",
        type=whole_number(0, MAX_RANKS),
        metavar="I",
        help="This task's number, from 0. (default: the scheduler's)",
    )
    add(
        "--tasks",
        type=whole_number(1, MAX_RANKS),
        metavar="N",
        help=f"How many tasks. (default: Slurm's, or ${TASKS_VARIABLE})",
    )
    add(
        "--job-key",
        metavar="KEY",
        help=f"What the job's tasks have in common. (default: ${KEY_VARIABLE}, or the scheduler's)",
    )
    add(
        "--wait",
        type=checked(PositiveDuration()),
        default=120.0,
        metavar="SECONDS",
        help="How long to wait for the broker, and for the other tasks. (default: 120)",
    )
    add("--broker", metavar="HOST[:PORT]", help="(default: $TAGWIRE_BROKER, or the one in $TAGWIRE_HOME)")
    add("--advertise", type=checked(parse_host), metavar="HOST", help="Where peers reach this task's ranks.")
    add("--port-range", metavar="FIRST-LAST", help="Ports for its ranks, one each.")
    add("--no-encrypt", action="store_true", help="Authenticate traffic between ranks, but do not encrypt it.")
    add("--metrics-host", metavar="HOST", help="Where to serve /metrics. (default: where its ranks listen)")
    add("--metrics-port", type=whole_number(0, 65535), default=0, metavar="PORT", help="(default: any free port)")
    return parser


def _identify(given: argparse.Namespace) -> tuple[str, int, int]:
    """The job's key, this task's index and the number of tasks. Flags count for more than the scheduler."""
    task = find_task(os.environ)
    key = given.job_key or os.environ.get(KEY_VARIABLE) or (task and task.job)
    index = task.number if given.index is None and task else given.index
    count = given.tasks or (task and task.total)
    if count is None and os.environ.get(TASKS_VARIABLE, "").isdecimal():
        count = int(os.environ[TASKS_VARIABLE])
    if index is None:
        hint = "start it with srun" + ("" if "SLURM_JOB_ID" in os.environ else " or mpiexec, or in an Indexed Job")
        raise ValueError(f"this process is not a scheduler's task; {hint}, or give --index, --tasks and --job-key")
    if not count:
        raise ValueError(f"the number of tasks is not known; give --tasks or set {TASKS_VARIABLE}")
    if not key:
        raise ValueError(f"the job has no identity; give every task the same --job-key or {KEY_VARIABLE}")
    if index >= count:
        raise ValueError(f"there is no task {index} among {count}: they count from 0")
    return key, index, count


def main(argv: list[str]) -> int:
    parser = make_parser()
    given, program = parser.parse_job(argv)
    given.name = given.name or program_name(program)
    spec = RunSpec(
        programs=[Program(program, given.local_ranks)],
        name=given.name,
        options=parser.job_options(given),
        owner=user_name(),
    )
    try:
        joining = Joining(*_identify(given), spec, given.wait)
        ports = parse_port_range(given.port_range, given.local_ranks) if given.port_range else None
        msgspec.msgpack.encode(joining)
    except UnicodeEncodeError:
        parser.error("a name, argument or variable is not valid UTF-8, so it cannot be sent to the broker")
    except ValueError as error:
        parser.error(str(error))
    if (status := refusal(spec)) is not None:
        return status
    return _run_task(given, joining, ports, parser.rank_files(given))


def _run_task(given: argparse.Namespace, joining: Joining, ports: range | None, files: RankFiles | None) -> int:
    import contextlib
    import logging

    from tagwire_broker import BrokerError, Client
    from tagwire_broker.api import home
    from tagwire_broker.reports.final_report import findings_text
    from tagwire_broker.reports.trace import TraceWriter
    from tagwire_cli.cluster import worker_setup
    from tagwire_cli.display.hangs import showing_hangs
    from tagwire_common.system.machine import fill_standard_descriptors
    from tagwire_worker.daemons.joining import JoiningDaemon
    from tagwire_worker.daemons.standing import WorkerSettings

    fill_standard_descriptors()
    worker_setup.log_to_stderr(logging.WARNING, f"tagwire: task {joining.index}: %(message)s")
    home.find_broker(given.broker)
    settings = WorkerSettings(
        endpoint=home.BrokerTracker(given.broker).endpoint,
        token=home.find_token,
        name=f"{os.uname().nodename}-{os.getpid()}",
        slots=given.local_ranks * joining.spec.options.slots_per_rank,
        advertise=given.advertise,
        ports=ports,
        encrypt=not given.no_encrypt,
        metrics_host=given.metrics_host,
        metrics_port=given.metrics_port,
        joining=joining,
    )
    wants_trace = given.trace and joining.index == 0
    with TraceWriter(given.trace, given.name) if wants_trace else contextlib.nullcontext() as trace:
        task = JoiningDaemon(settings, files)
        with showing_hangs(given.broker, lambda: task.job) if joining.index == 0 else contextlib.nullcontext():
            status = task.run()
        is_examined = joining.spec.options.check or joining.spec.options.profile
        if task.job is None or joining.index != 0 or not (trace or is_examined or status in (0, DEADLOCK, TIMEOUT)):
            return status
        with Client(given.broker) as client:
            if trace is not None:
                for rank, events in client.trace(task.job):
                    trace.add(rank, events)
            with contextlib.suppress(BrokerError):  # The reason has been shown, and the status is what counts.
                for part in findings_text(client.job(task.job), client.why(task.job)):
                    sys.stderr.write(part + "\n")
    return status
