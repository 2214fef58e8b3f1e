"""Reads /metrics as Prometheus would."""

import urllib.request

from prometheus_client.parser import text_string_to_metric_families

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
