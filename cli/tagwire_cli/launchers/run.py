"""`tagwire run`."""

import argparse
import contextlib
import gc

from tagwire_cli.launchers.parser import JobParser, whole_number
from tagwire_cli.launchers.preflight import why_no_ranks
from tagwire_common.limits import MAX_LOCAL_RANKS
from tagwire_common.programs import program_name

DESCRIPTION = "Run a job on this machine, with nothing to set up."
EXAMPLES = """
tagwire run -n 4 program.py input.txt
tagwire run -n 4 --tag-output -m package.module
tagwire run -n 8 --dashboard --on-deadlock wait program.py
"""


def make_parser() -> JobParser:
    parser = JobParser("run", "-n N [OPTION...]", DESCRIPTION, EXAMPLES)
    add = parser.add_argument
    add(
        "-n",
        "-np",
        "--ranks",
        type=whole_number(1, MAX_LOCAL_RANKS),
        required=True,
        metavar="N",
        help="How many ranks.",
    )
    add("--dashboard", action="store_true", help="Serve the dashboard while the job runs, and print its link.")
    add("--dashboard-port", type=whole_number(0, 65535), metavar="PORT", help="(default: any free port)")
    add("--dashboard-url", metavar="URL", help="Where browsers find it behind a proxy. {port} stands for its port.")
    # Tests use it to mix transports on one machine.
    add("--workers", type=whole_number(1, MAX_LOCAL_RANKS), default=1, help=argparse.SUPPRESS)
    return parser


def main(argv: list[str]) -> int:
    gc.disable()  # Imports make many objects and no garbage.
    parser = make_parser()
    given, program = parser.parse_job(argv)
    with contextlib.ExitStack() as cleanup:
        fork_server, hash_seed = None, 0
        if given.workers == 1 and not why_no_ranks():
            from tagwire_common.system.cpus import threads_per_rank
            from tagwire_worker.launch.command import job_environment, new_hash_seed
            from tagwire_worker.launch.fork_server import head_start

            hash_seed = new_hash_seed()
            threads = threads_per_rank(given.cpus_per_rank, given.bind_to == "core", given.ranks)
            env = job_environment(given.env, threads, hash_seed)
            fork_server = cleanup.enter_context(head_start(program, env, given.transport == "zmq"))

        from tagwire_cli.launchers.local_job import launch
        from tagwire_common.spec import Program, RunSpec

        name = given.name or program_name(program)
        spec = RunSpec(programs=[Program(program, given.ranks)], name=name, options=parser.job_options(given))
        port = given.dashboard_port or (0 if given.dashboard or given.dashboard_url else given.dashboard_port)
        return launch(
            spec,
            workers=given.workers,
            trace=given.trace,
            dashboard_port=port,
            dashboard_url=given.dashboard_url,
            files=parser.rank_files(given),
            fork_server=fork_server,
            hash_seed=hash_seed,
        )
