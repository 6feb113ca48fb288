"""from 1,000 to 10,000 containers, with the cap raised"""
from harness.footprint import Footprint

from ..scrapes import scrape_seconds
from ..report import print_table, print_target

SIZES = (1000, 10000)


def run(node, options):
    home = node.top.child("roamer")
    roamer = home.start("spin")
    containers, figures = [], []
    for size in SIZES:
        containers += [node.pod(f"team-{n % 20}", f"pod-{n}").container()
                       for n in range(len(containers), size)]
        agent = node.agent("--max-workloads", str(2 * size))
        for container in containers:
            container.take(roamer.pid)
        # Most of these stays are too brief to be counted, so the roamer lingers in the last.
        agent.await_series(containers[-1], seconds=30)
        home.take(roamer.pid)
        figures.append((len(agent.scrape().select("workload_info", kind="pod")),
                        scrape_seconds(agent) * 1e3, Footprint.of(agent.process.pid).total))
        agent.stop()
    print_table([["containers", "scrape ms", "MiB"],
                 *([str(count), f"{ms:.1f}", f"{mib:.1f}"] for count, ms, mib in figures)])
    count, scrape, memory = (large / small for small, large in zip(*figures))
    print_target("growth of the scrape's time, to that of the containers", scrape / count, 1)
    print_target("growth of memory, to that of the containers", memory / count, 1)
