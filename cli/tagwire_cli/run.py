"""`tagwire run`."""

import argparse

from tagwire_broker.limits import MAX_RANKS
from tagwire_cli.job_options import JobParser, whole_number
from tagwire_worker.spec import JobSpec, Program

DESCRIPTION = "Run a job on this machine, with nothing to set up."
EXAMPLES = """
tagwire run -n 4 program.py input.txt
tagwire run -n 4 --tag-output -m package.module
tagwire run -n 8 --dashboard --on-deadlock wait program.py
"""


def make_parser() -> JobParser:
    parser = JobParser("run", "-n N [OPTION...]", DESCRIPTION, EXAMPLES)
    add = parser.add_argument
    add("-n", "-np", "--ranks", type=whole_number(1, MAX_RANKS), required=True, metavar="N", help="how many ranks")
    add("--trace", metavar="FILE", help="write a timeline of calls that Perfetto opens")
    add("--dashboard", action="store_true", help="serve the dashboard while the job runs, and print its link")
    add("--dashboard-port", type=whole_number(0, 65535), metavar="PORT", help="(default: any free port)")
    add("--workers", type=whole_number(1), default=1, help=argparse.SUPPRESS)  # To mix transports on one machine.
    return parser


def main(argv: list[str]) -> int:
    given, program, options = make_parser().parse_job(argv)

    from tagwire_cli.launcher import launch

    spec = JobSpec(programs=[Program(program, given.ranks)], name=given.name, options=options)
    dashboard_port = given.dashboard_port or (0 if given.dashboard else given.dashboard_port)
    return launch(spec, workers=given.workers, trace=given.trace, dashboard_port=dashboard_port)
