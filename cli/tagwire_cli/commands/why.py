import sys

import msgspec

from tagwire_cli.options import BrokerOption, JobArgument, JsonOption

EXAMPLES = """\
tagwire why 3f9a
tagwire why 3f9a --json | jq .verdict"""


def command(job: JobArgument, as_json: JsonOption = False, broker: BrokerOption = None) -> None:
    """Say what a job's ranks are waiting for, and why."""
    from tagwire_broker import Client
    from tagwire_cli.report import print_report

    with Client(broker) as client:
        report = client.why(job)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(report)).decode())
    else:
        print_report(report, sys.stdout)
