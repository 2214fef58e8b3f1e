import sys

from tagwire_cli.commands.parameters import BrokerOption, JobArgument, JsonOption
from tagwire_cli.display.output import print_json, shows_color, write_text

EXAMPLES = """\
tagwire profile 3f9a
tagwire profile 3f9a --json | jq -r .summary"""


def command(job: JobArgument, as_json: JsonOption = False, broker: BrokerOption = None) -> None:
    """Say where a job's time has gone, and which rank holds up the rest.

    Any job that has started has its time by rank. One that was submitted with --profile also has it by line.
    """
    from tagwire_broker import Client
    from tagwire_broker.diagnosis import render_profile

    with Client(broker) as client:
        profile = client.profile(job)
    if as_json:
        print_json(profile)
    else:
        write_text(sys.stdout, render_profile(profile, shows_color(sys.stdout)) + "\n")
