"""Diagnoses the job in rounds, as the broker does, and holds each verdict against what then happens."""

from simulation.inspection import view_of
from simulation.ledger import Violation
from tagwire_broker import diagnosis
from tagwire_broker.diagnosis.job_view import JobView
from tagwire_broker.diagnosis.proof import prove
from tagwire_common.protocol.messages import RankSnapshot


class Judge:
    def __init__(self, world):
        self.world = world
        self.rounds = 0
        self._round_in_words = world.random.randrange(8)
        """Putting a report into words costs far more than its proof, so one round stands for the others."""
        self._latest = [], []
        self._previous = []
        self._current = {}
        self._claims = {}
        """For each rank that was called deadlocked, the wait that it must never leave."""
        self._deaths_known = 0
        self._then = None

    @property
    def report(self):
        return self._diagnose(self._latest)

    def _diagnose(self, rounds):
        scenario = self.world.scenario
        return diagnosis.diagnose(scenario.size, *rounds, carries_on=scenario.revoking)

    def watch(self, pause, rounds):
        """The pauses start far shorter than the broker's, so as to catch ranks in the middle of things."""
        clock = self.world.clock
        if rounds and self.world.stuck:
            self.begin_round(lambda: clock.at(clock.now + pause, self.watch, 2 * pause, rounds - 1))

    def begin_round(self, then=None):
        self._current, self._then = {}, then
        self._deaths_known = len(self.world.known_dead)
        for node in self.world.nodes:
            self.world.down[node.rank].send(self._sample, node, self.rounds)

    def _sample(self, node, number):
        """At the worker. A rank may end or freeze before it reads the question, so the worker looks again."""
        if number != self.rounds or node.rank in self._current:
            return
        if node.status is not None or node.frozen:
            self._answer(node, number, False)
        else:
            node.tell(self._answer, node, number, True)
            self.world.clock.at(self.world.clock.now + self.world.scenario.latency, self._sample, node, number)

    def _answer(self, node, number, by_the_rank):
        if number == self.rounds and node.rank not in self._current:
            self._current[node.rank] = None
            process = "running" if node.status is None else "exited"
            telemetry = node.telemetry()
            view = view_of(node, telemetry) if by_the_rank else None
            snapshot = RankSnapshot(node.rank, process, joined=True, telemetry=telemetry, view=view, status=node.status)
            self.world.up[node.rank].send(self._collect, snapshot)

    def _collect(self, snapshot):
        self._current[snapshot.rank] = snapshot
        size = self.world.scenario.size
        if len(self._current) < size or None in self._current.values():
            return
        current = [self._current[rank] for rank in range(size)]
        self._latest = self._previous, current
        deadlocked = prove(JobView(size, *self._latest, self.world.scenario.revoking)).ranks
        if self.rounds == self._round_in_words:
            diagnosis.render(self.report)
        self._previous = current
        self.rounds += 1
        self.check_claims()
        # A death frees those who wait for the dead rank, and no diagnosis can foresee it.
        if self._deaths_known == len(self.world.dead):
            for rank in deadlocked:
                self._claims[rank] = current[rank].view.threads[0].wait.serial, self._latest
        self.check_claims()
        if self._then:
            self._then()

    def check_claims(self):
        for rank, (serial, rounds) in self._claims.items():
            blocked = self.world.nodes[rank].program.blocked
            if blocked is None or blocked.serial != serial:
                verdict = self._diagnose(rounds).summary
                raise Violation("false alarm", f"rank {rank} went on after the verdict: {verdict}")

    def on_death(self):
        self.check_claims()
        self._claims.clear()

    def check_stuck(self, stuck, report):
        text = diagnosis.render(report)
        if report.deadlocked != stuck or not report.findings:
            raise Violation("missed deadlock", f"ranks {stuck} are stuck, but the report is\n{text}")
