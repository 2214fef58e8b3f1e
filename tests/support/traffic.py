"""Jobs of the programs in programs/, for tests of faults."""

import json
import tempfile
from pathlib import Path

from support.processes import wait_until
from tagwire_broker import Bundle, JobOptions, JobSpec

PROGRAMS = Path(__file__).with_name("programs")


def submit_program(client, name, ranks, *args, **options):
    spec = JobSpec(ranks=ranks, command=[name, *map(str, args)], options=JobOptions(**options))
    return client.submit(spec, Bundle.of_files({name: (PROGRAMS / name).read_bytes()})).id


class Traffic:
    """A job of programs/traffic.py. It is watched and stopped through files, which needs no broker or network."""

    def __init__(self, client, folder, ranks, *args, **options):
        self._client = client
        self._folder = Path(tempfile.mkdtemp(dir=folder, prefix="traffic-"))
        self.ranks = ranks
        self.id = submit_program(client, "traffic.py", ranks, self._folder, *args, **options)
        self.advance()
        self.pids = [self.state(rank)["pid"] for rank in range(ranks)]

    def state(self, rank):
        try:
            return json.loads((self._folder / str(rank)).read_text())
        except FileNotFoundError:
            return {"rounds": 0}

    def advance(self, rounds=2, ranks=None, timeout=60):
        """Waits until the ranks have done that many more rounds."""
        goals = {rank: self.state(rank)["rounds"] + rounds for rank in ranks or range(self.ranks)}
        wait_until(
            lambda: all(self.state(rank)["rounds"] >= goal for rank, goal in goals.items()), self._story, timeout
        )

    def finish(self, lost=()):
        """Stops the job, and checks that it succeeded and that every line of its output came once and in order."""
        (self._folder / "stop").touch()
        job = self._client.wait(self.id, 60)
        assert (job.state, sorted(job.lost_ranks)) == ("succeeded", sorted(lost)), self._story()
        for rank in set(range(self.ranks)) - set(lost):
            expected = [f"round {number + 1}" for number in range(self.state(rank)["rounds"])]
            assert self._output(rank).splitlines() == expected, f"the output of rank {rank} of job {self.id} differs"
        return job

    def total(self, field):
        return sum(self.state(rank)[field] for rank in range(self.ranks))

    def _output(self, rank):
        return b"".join(chunk.data for chunk in self._client.follow(self.id, rank)).decode()

    def _story(self):
        states = [self.state(rank) for rank in range(self.ranks)]
        last_lines = b"".join(chunk.data for chunk in self._client.logs(self.id, tail=20).chunks).decode()
        return f"traffic: {states}\n{self._client.job(self.id)}\n{self._client.why(self.id).summary}\n{last_lines}"
