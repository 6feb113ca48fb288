"""One agent under churn, overload and scrapes, for a chosen time."""
from __future__ import annotations

import argparse
import contextlib
import fcntl
import itertools
import sys
import time
from typing import Iterator

from harness import Agent, Failure, Node, at_most, equal, wait_for
from harness.footprint import Footprint, history_mib
from harness.node import LOCK

PODS = 40
LINGER = 5
ALLOWED_GROWTH_MIB = 2
HISTORY_CAP_MIB = 10


@contextlib.contextmanager
def locked() -> Iterator[None]:
    with LOCK.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def play_round(node: Node, agent: Agent, number: int) -> None:
    """Pods with new names overload every CPU for a few seconds, a third of them under a limit."""
    pods = [node.pod(f"team-{number % 50}", f"job-{number}-{each}") for each in range(PODS)]
    for each, pod in enumerate(pods):
        container = pod.container()
        container.start(("spin", "burst", "fork", "nap")[each % 4], cpus=[])
        if each % 3 == 0:
            container.set_limit(0.02)
    for _ in range(5):
        time.sleep(0.2)
        agent.scrape()
        agent.snapshot()
        equal("health", agent.get("/healthz").status, 200)
    for pod in pods:
        pod.remove()
    for link in node.links.iterdir():
        link.unlink()


def at_rest(agent: Agent, cgroups: float) -> Footprint:
    def has_forgotten() -> bool:
        page = agent.scrape()
        return '"job-' not in page.text and page.value("bpf_map_entries", map="groups") <= cgroups

    # Another test's cgroups would be in the figures.
    with locked():
        wait_for("the agent to forget the pods", has_forgotten, seconds=180, every=1)
        return Footprint.of(agent.process.pid)


def soak(node: Node, minutes: float) -> None:
    agent = node.agent("--linger", str(LINGER), "--histograms")
    # Besides those that are there now, the levels above the pods stay.
    cgroups = agent.scrape().value("bpf_map_entries", map="groups") + PODS / 2
    began = time.monotonic()
    report_at, busy, history, first = began, 0.0, 0.0, None
    for number in itertools.count(1):
        # The lock is held a round at a time, so that a soak does not shut the other tests out.
        with locked():
            busy -= time.monotonic()
            play_round(node, agent, number)
            busy += time.monotonic()
        # SQLite keeps the pages that it has had, each with a header of 7%.
        history = max(history, 1.07 * history_mib(agent, HISTORY_CAP_MIB))
        if not first:
            first = at_rest(agent, cgroups)
            print(f"at rest after one round: {first}", flush=True)
        elif time.monotonic() > report_at:
            report_at += 60
            print(f"round {number}: {Footprint.of(agent.process.pid)}", flush=True)
        if time.monotonic() > began + 60 * minutes:
            break
    assert first
    last = at_rest(agent, cgroups)
    print(f"at rest after {number} rounds, {number * PODS} pods and {busy / 60:.1f} minutes of "
          f"load: {last}")
    print("lost events:", {labels["reason"]: count for labels, count
                           in agent.scrape().select("lost_events_total") if count})
    print(f"history took up to {history:.1f} MiB")
    at_most("anonymous MiB", last.anonymous, first.anonymous + ALLOWED_GROWTH_MIB + history)
    at_most("descriptors", last.descriptors, first.descriptors + 1)
    equal("the exit status", agent.stop(), 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=float)
    minutes = parser.parse_args().minutes
    try:
        with Node(lock=False) as node:
            soak(node, minutes)
    except (Failure, OSError) as error:
        print(f"FAIL  {error}\n0 passed, 1 failed")
        return 1
    print("1 passed, 0 failed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
