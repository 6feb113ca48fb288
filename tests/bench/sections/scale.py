"""1,000 busy containers, and what their maps would take on 256 CPUs"""
import collections
import os
import re
import time

from harness import BINARY, wait_for
from harness.footprint import Footprint

from ..scrapes import scrape_seconds
from ..report import print_losses, print_target

CONTAINERS = 1000


def run(node, options):
    agent = node.agent("--history-dir", str(node.folder / "history"))
    agent.may_forget_culprits = True
    # They wake at random moments and get in each other's way, so the agent has blame to keep.
    containers = [node.pod(f"team-{n % 20}", f"pod-{n}").container() for n in range(CONTAINERS)]
    for container in containers:
        container.start("burst", work=0.0006, period=1)
        container.set_limit(0.1)
    agent.await_series(containers[-1])
    time.sleep(10)

    print_target("a compressed scrape", scrape_seconds(agent) * 1e3, 50, " ms")
    footprint = Footprint.of(agent.process.pid)
    print(footprint)
    for what, most in ("goal", 40), ("ceiling", 48):
        print_target(f"the process and its maps, to their {what}", footprint.total, most, " MiB")
    series = collections.Counter(re.findall(r'\{namespace="team-\d+",pod="(.*?)"',
                                            agent.scrape().text))
    print(f"series: {sum(series.values()) / CONTAINERS:.1f} a pod on average")
    print_target("the most series of a pod", max(series.values()), 19)
    print_losses(agent.scrape())

    def seconds_kept():
        return agent.scrape().total("history_seconds", place="memory")

    wait_for("history to fill its memory", lambda: "reached its cap" in agent.process.stderr
             or seconds_kept() >= 600, 700, every=5)
    footprint = Footprint.of(agent.process.pid)
    print(f"in memory: {seconds_kept():.0f} s")
    print_target("with history full", footprint.total, 64, " MiB")

    maps = node.spawn([os.path.join(os.path.dirname(BINARY), "bench/maps"), "256"])
    maps.await_output("ready")
    print_target("the same process with the maps of 256 CPUs",
                 footprint.process + Footprint.of(maps.pid).maps, 160, " MiB")
