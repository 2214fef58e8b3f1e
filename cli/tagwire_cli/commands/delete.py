from tagwire_cli.commands.parameters import BrokerOption, JobsArgument, bad_usage
from tagwire_common.text import counted

EXAMPLES = """
tagwire delete 3f9a 77c0
"""


def command(jobs: JobsArgument, broker: BrokerOption = None) -> None:
    """Remove finished jobs, with their output and results.

    Results that were never fetched are lost, and so are any that were left on workers.
    """
    from tagwire_broker.client.client import Client

    with Client(broker) as client:
        found = {job.id: job for job in map(client.job, jobs)}  # A mistyped id deletes nothing.
        if unfinished := [job.id for job in found.values() if not job.finished]:
            bad_usage(f"nothing is deleted, since not all have ended; first `tagwire cancel {' '.join(unfinished)}`")
        for job in found.values():
            results = client.delete(job).results
            lost = results.unfetched + results.left
            print(f"job {job.id} deleted" + f", with {counted(lost, 'file')} that nobody had fetched" * bool(lost))
