"""Real scrapes of one node, a second apart, replayed a minute apart. record.py made them.

Counters are multiplied by 60, so that every rate is the one that was measured.
"""
import gzip
import json
import re
from pathlib import Path

from simulation import spell

FILE = Path(__file__).with_name("recording.json.gz")
SCRAPES = 76
BASELINE = range(15, 30)  # the services have warmed up
LIMITED = range(30, 40)  # redis has a limit below its load
NEIGHBOR = range(52, SCRAPES)  # xz takes the CPU from all
# The same node up to the end of BASELINE, without histograms. It needs an otherwise idle machine.
HEALTHY_FILE = FILE.with_name("healthy.json.gz")

CROWD_FILE = FILE.with_name("crowd.json.gz")
CROWD_SCRAPES = 64
BUSY = range(2, 8)  # no CPU is ever idle, and nobody stalls
STARTING = range(8, 24)  # a new pod is throttled while it starts, and then runs freely
STALLED = range(24, 33)  # the batch job outweighs the twelve services
OVERLOADED = range(56, CROWD_SCRAPES)  # the job is gone, and the services want twice the CPUs

TWO_FILE = FILE.with_name("two_causes.json.gz")
HEALTHY = range(2, 5)
ALONE = range(5, 14)  # ml/train stalls shop/web-0
JOINED = range(14, 24)  # and three more pods
TWO_CAUSES = range(24, 34)  # and on another CPU, video/encode stalls three others

NODE = "ip-10-42-17-203.eu-west-1.compute.internal"


def series(node=NODE, file=FILE, stretch=60):
    """Yields a name, labels, and a value or None for each minute."""
    for text, values in json.loads(gzip.decompress(file.read_bytes())).items():
        name = text.partition("{")[0]
        factor = stretch if re.search("_(total|bucket|sum|count)$", name) else 1
        # The agent takes 2 s to announce an incident, which must not become 2 minutes.
        if stretch > 1 and re.search("_(incident_victims|stalled_info)$", name):
            values = values[2:] + values[-1:] * 2
        yield (name, {**dict(re.findall(r'(\w+)="([^"]*)"', text)), "job": "stallsplit",
                      "instance": node, "node": node},
               [value and value * factor for value in values])
    yield "up", {"job": "stallsplit", "instance": node, "node": node}, [1] * len(values)


def for_promtool():
    return [{"series": spell(name, labels),
             "values": " ".join("stale" if value is None else f"{value:f}" for value in values)}
            for name, labels, values in series()]


def as_openmetrics(all_series, start):
    return "".join(f"{text} {value} {start + 60 * minute}\n"
                   for name, labels, values in all_series for text in [spell(name, labels)]
                   for minute, value in enumerate(values) if value is not None)
