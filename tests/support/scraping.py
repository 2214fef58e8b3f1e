"""Reads /metrics as Prometheus would."""

import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from support.paths import ROOT

DOCS = ROOT / "docs" / "metrics.md"

# Ranks 0 and 1 share a worker, and rank 2 is on the other.
WORKLOAD = """
    import tagwire
    comm = tagwire.world()
    if comm.rank == 0:
        for dest in (1, 2):
            for _ in range(1000):
                comm.send_buffer(bytes(8), dest)
            for _ in range(20):
                comm.send_buffer(bytes(100), dest, sync=True)
            for _ in range(3):
                comm.send_buffer(bytes(1 << 20), dest)
    else:
        for _ in range(1023):
            comm.recv(0)
"""

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, **headers):
    with _DIRECT.open(urllib.request.Request(url, headers=headers), timeout=30) as response:
        return response.read()


class Scrape:
    """What some daemons' /metrics say now."""

    def __init__(self, *addresses):
        self.texts = [fetch(f"http://{address}/metrics").decode() for address in addresses]
        self.families = [family for text in self.texts for family in text_string_to_metric_families(text)]

    def samples(self, name, **labels):
        every = (sample for family in self.families for sample in family.samples)
        return [sample for sample in every if sample.name == name and labels.items() <= sample.labels.items()]

    def total(self, name, **labels):
        samples = self.samples(name, **labels)
        assert samples, f"no series {name}{labels}"
        return sum(sample.value for sample in samples)


def scrape_cluster(cluster):
    with cluster.client() as client:
        return Scrape(client.cluster().metrics_address, *(worker.metrics_address for worker in client.workers()))
