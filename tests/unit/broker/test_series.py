import pytest

from tagwire_broker.api.models import Rank
from tagwire_broker.service.counters import Counters
from tagwire_broker.service.series import MAX_CELLS, MAX_SAMPLES, Point, Series
from tagwire_common.protocol.metric_names import HISTOGRAMS
from tagwire_common.protocol.views import Histogram, Telemetry

BOUNDS = HISTOGRAMS["match_expected"]


def telemetry(sent=0, depth=0, matches=(), to=()):
    counters = {"messages.sent.eager.shm": sent, "bytes.sent.eager.shm": 8 * sent, "messages.received.eager.shm": 1}
    counts = [list(matches).count(bucket) for bucket in range(len(BOUNDS) + 1)]
    histograms = {"match_expected": Histogram(counts, 0.0)}
    by_peer = dict(enumerate(to))
    return Telemetry(counters, {"queue_depth.unexpected": depth}, histograms, by_peer, by_peer, {}, {}, {}, None)


def test_a_sample_has_rates_depths_and_quantiles_of_its_own_interval():
    series = Series([Point(0.0)])
    series.add(1.0, 2, {0: telemetry(100, matches=[20] * 50)})
    sample = series.add(3.0, 2, {0: telemetry(300, 5, [20] * 50 + [3] * 98 + [10] * 2), 1: telemetry(100, 2)})
    assert (sample.eager_messages, sample.eager_bytes, sample.shm_bytes, sample.zmq_bytes) == (150, 1200, 1200, 0)
    assert sample.unexpected_depth == 7
    assert BOUNDS[2] < sample.match_p50 <= BOUNDS[3] and BOUNDS[9] < sample.match_p99 <= BOUNDS[10]
    assert series.metrics(since=1.0).samples == [sample]


def test_a_long_job_stays_bounded_and_keeps_its_totals_and_peaks():
    series = Series([Point(0.0)])
    for second in range(1, 3001):
        series.add(float(second), 1, {0: telemetry(10 * second, depth=999 * (second == 77))})
    samples = series.metrics().samples
    assert len(samples) == MAX_SAMPLES
    assert sum(each.eager_messages * each.seconds for each in samples) == pytest.approx(30_000)
    assert max(each.unexpected_depth for each in samples) == 999
    assert max(each.seconds for each in samples) <= 16 and samples[-100].seconds == 1


def test_missing_telemetry_gives_no_negative_rate():
    series = Series([Point(0.0)])
    rates = [
        series.add(now, 1, seen).eager_messages
        for now, seen in [(1, {0: telemetry(5)}), (2, {}), (3, {0: telemetry(7)})]
    ]
    assert rates == [5, 0, 2]


def test_the_traffic_matrix_of_a_large_job_is_summed_into_cells():
    series = Series([Point(0.0)])
    series.add(1.0, 300, {rank: telemetry(to=[1] * 300) for rank in range(300)})
    metrics = series.metrics()
    assert len(metrics.messages) <= MAX_CELLS and metrics.ranks_per_cell == 3
    assert sum(map(sum, metrics.messages)) == 300 * 300


def test_cluster_throughput_sums_jobs_whose_samples_do_not_line_up():
    tally = Counters(0.0)
    for start in (100.25, 100.5):
        tally.count_traffic(Series([Point(start)]).add(start + 2, 1, {0: telemetry(200)}))
    assert [(each.time, each.messages) for each in tally.throughput(110)] == [(101, 125), (102, 200), (103, 75)]


def test_an_end_just_after_a_point_makes_no_peak_of_cpu_use():
    series = Series([Point(0.0)])
    for now, cpu_seconds in ((1.0, 0.5), (2.0, 1.0), (2.01, 1.05)):
        series.add(now, 1, {}, [Rank(rank=0, worker="w", cpu_seconds=cpu_seconds, memory_bytes=7)])
    assert [(round(each.cpu_cores, 1), each.memory_bytes) for each in series.metrics().samples] == [(0.5, 7)] * 2
