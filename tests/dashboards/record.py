"""Records recording.json.gz anew, from real services. Run it with `make recording`."""
import gzip
import json
import time

from harness import Node
from harness.settings import sleep_until
from recorded import FILE, LIMITED, NEIGHBOR, SCRAPES
from services import start_xz, steady_load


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


def main():
    series = {}
    with Node() as node:
        events = start_node(node)
        agent = node.agent("--histograms")
        began = int(time.time()) + 2.5
        for second in range(SCRAPES):
            sleep_until(began + second - time.time() + time.monotonic())
            for line in agent.page_body().decode().splitlines():
                name, _, value = line.replace(node.top.path, "").rpartition(" ")
                if not line.startswith("#") and '"/harness"' not in name:
                    series.setdefault(name, [None] * SCRAPES)[second] = float(value)
            events.get(second, lambda: None)()
    FILE.write_bytes(gzip.compress(json.dumps(series, indent=0).encode(), mtime=0))


if __name__ == "__main__":
    main()
