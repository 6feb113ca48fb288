"""Makes the recordings anew, from real services. Run it with `make recording [ONLY=crowd]`."""
import gzip
import json
import re
import sys
import time

from harness import Node
from harness.settings import sleep_until
from recorded import (ALONE, BASELINE, CROWD_FILE, CROWD_SCRAPES, FILE, HEALTHY_FILE, JOINED,
                      LIMITED, NEIGHBOR, OVERLOADED, SCRAPES, STALLED, STARTING, TWO_CAUSES,
                      TWO_FILE)
from services import start_xz, steady_load

# The harness, and whatever else stalls on the recording machine, are no part of the scene.
FOREIGN = '"/harness"|(severe|stalled_info|suggested|finding).*,cgroup="/"'
# It works in short steps for 0.8 s of CPU time, and then hardly at all.
STARTER = """
import time
while time.process_time() < 0.8:
    sum(range(100000))
    time.sleep(0.0005)
while True:
    time.sleep(0.05)
"""


def container(node, pod, name, request):
    made = node.pod(*pod.split("/")).container(name)
    made.set_request(request)
    return made


def start_node(node):
    """Busy and healthy. Returns what happens at which second."""
    checkout = container(node, "payments-prod/checkout-7d9f8b6c5-x2k4q", "nginx", 0.1)
    steady_load(node, checkout, "nginx", 0.25)
    cache = container(node, "payments-prod/session-cache-5c6d7f8b9-kk2lm", "redis", 0.2)
    steady_load(node, cache, "redis", 0.15)
    cache.set_limit(0.5)
    # Like a node of many CPUs, whose pods outweigh its daemons.
    checkout.pod.parent.parent.set_shares(16 * 1024)
    container(node, "kube-system/coredns-66b7c4d8f-qwrtp", "coredns", 0.05).start(
        "burst", work=0.0005, period=0.01)
    node.unit("kubelet.service").start("burst", work=0.0005, period=0.007)
    backup = container(node, "data-platform/backup-29412300-7tq5w", "backup", 0.02)
    backup.set_limit(0.1)
    backup.launch("sh", "-c", "cat /dev/urandom | xz -T1 > /dev/null")
    report = container(node, "data-platform/nightly-report-29412345-h8z2m", "report", 4)
    return {LIMITED.start: lambda: cache.set_limit(0.08),
            LIMITED.stop: lambda: cache.set_limit(0.5),
            NEIGHBOR.start: lambda: start_xz(report)}


def start_crowd(node):
    """Twelve small services, and a batch job that takes the rest of two CPUs and yields to them."""
    cpus = node.cpus[:2]
    job = container(node, "ml/train", "app", 0.02)
    services = [container(node, f"shop/web-{number}", "app", 0.02) for number in range(12)]
    for number, service in enumerate(services):
        service.start("queue", cpus=[cpus[number % 2]], work=0.003, period=0.06 + number / 997,
                      count=100)
    job.set_request(0.002)
    job.start("spin", cpus=cpus, threads=8)

    def start_slowly():
        app = container(node, "shop/starter", "app", 0.5)
        app.set_limit(0.15)
        app.launch(sys.executable, "-S", "-c", STARTER, cpus=cpus)

    def overload():
        job.pod.remove()
        for number, service in enumerate(services):
            service.start("queue", cpus=[cpus[number % 2]], work=0.015, period=0.05 + number / 997,
                          count=100)

    return {STARTING.start: start_slowly, STALLED.start: lambda: job.set_request(8),
            STALLED.stop: lambda: job.set_request(0.002), OVERLOADED.start: overload}


def start_two_causes(node):
    """Each of two CPUs has its own services, and then its own batch job."""
    first, second = node.cpus[:2]
    web = [container(node, f"shop/web-{number}", "app", 0.02) for number in range(4)]
    api = [container(node, f"bank/api-{number}", "app", 0.02) for number in range(3)]

    def serve(services, cpu):
        for number, service in enumerate(services):
            service.start("queue", cpus=[cpu], work=0.003, period=0.03 + number / 997, count=100)

    def run_job(name, cpu):
        container(node, name, "app", 8).start("spin", cpus=[cpu], threads=2)

    serve(web[:1], first)
    serve(api, second)
    for service in web[1:]:
        service.launch("sleep", "100")
    return {ALONE.start: lambda: run_job("ml/train", first),
            JOINED.start: lambda: serve(web[1:], first),
            TWO_CAUSES.start: lambda: run_job("video/encode", second)}


def record(file, start, scrapes, unwanted):
    series = {}
    with Node() as node:
        events = start(node)
        agent = node.agent("--histograms")
        began = int(time.time()) + 2.5
        for second in range(scrapes):
            sleep_until(began + second - time.time() + time.monotonic())
            for line in agent.page_body().decode().splitlines():
                name, _, value = line.replace(node.top.path, "").rpartition(" ")
                if not re.search(f"{FOREIGN}|{unwanted}", name):
                    series.setdefault(name, [None] * scrapes)[second] = float(value)
            events.get(second, lambda: None)()
    file.write_bytes(gzip.compress(json.dumps(series, indent=0).encode(), mtime=0))


if __name__ == "__main__":
    for scene in ((FILE, start_node, SCRAPES, "^#"),
                  (HEALTHY_FILE, start_node, BASELINE.stop, "^#|latency"),
                  (CROWD_FILE, start_crowd, CROWD_SCRAPES, "^#|latency"),
                  (TWO_FILE, start_two_causes, TWO_CAUSES.stop, "^#|latency")):
        if not sys.argv[1:] or scene[0].name.removesuffix(".json.gz") in sys.argv[1:]:
            record(*scene)
