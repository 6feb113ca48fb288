"""what history costs with 110 busy pods, beside `top`, which reads as often and keeps none"""
import sqlite3
import time

from ..report import print_target
from .process import INTERVAL, cpu_seconds

PODS = 110
MIB = 2 ** 20


def run(node, options):
    containers = [node.pod(f"team-{n % 10}", f"pod-{n}").container() for n in range(PODS)]
    for container in containers:
        container.start("queue", work=0.0005, period=0.1, count=500)
        container.set_limit(0.1)
    folder = node.folder / "history"
    agents = {"in memory": node.agent(), "on disk": node.agent("--history-dir", str(folder))}
    # With an hour between its views, it only makes the reading of each second.
    peer = node.spawn(node.command("top", "--json", "--interval=1h"))
    time.sleep(5)
    pids = [peer.pid, *(agent.process.pid for agent in agents.values())]
    seconds = options.scrapes * INTERVAL
    before = [cpu_seconds(pid) for pid in pids]
    time.sleep(seconds)
    plain, *shares = ((cpu_seconds(pid) - old) / seconds * 100 for pid, old in zip(pids, before))
    print(f"without history: {plain:.3f}% of a CPU")
    for name, share in zip(agents, shares):
        print_target(f"history {name} takes {share / plain:.2f} times that, and adds",
                     share - plain, 0.2, "%")
    agents["on disk"].stop()
    with sqlite3.connect(folder / "history.db") as database:
        key, steps, length = database.execute(
            "SELECT max(bytes * (kind = 1)), sum(bytes * (kind = 2)), "
            "(max(until) - min(since)) / 1e9 FROM entries WHERE kind < 3").fetchone()
    print(f"a key sample: {key} bytes; a second: {steps / length:.0f} bytes")
    print_target("a day by the minute and an hour by the second",
                 (1440 * key + 3600 * steps / length) / MIB, 256, " MiB")
