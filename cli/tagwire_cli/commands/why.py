import sys

from tagwire_cli.commands.parameters import BrokerOption, JobArgument, JsonOption
from tagwire_cli.display.output import print_json, shows_color, write_text

EXAMPLES = """\
tagwire why 3f9a
tagwire why 3f9a --json | jq .verdict"""


def command(job: JobArgument, as_json: JsonOption = False, broker: BrokerOption = None) -> None:
    """Say what a job's ranks are waiting for, and why."""
    from tagwire_broker import Client
    from tagwire_broker.diagnosis import render

    with Client(broker) as client:
        report = client.why(job)
    if as_json:
        print_json(report)
    else:
        write_text(sys.stdout, render(report, shows_color(sys.stdout)) + "\n")
