"""A reading is up to date even on a CPU that has had no event for a while."""
import statistics
import time

import scenarios
from harness import LEEWAY, at_most


def lags(agent, cgroup):
    """How far one thread's time trails the agent's clock, relative to its best reading."""
    found = []
    for _ in range(20):
        time.sleep(0.07)
        snapshot = agent.snapshot()
        [workload] = [each for each in snapshot["workloads"]
                      if each["pod"] == cgroup.labels["pod"]]
        found.append(snapshot["uptime_seconds"] - workload["runnable"])
    return [lag - min(found) for lag in found]


def check_up_to_date(node, agent, app):
    agent.await_series(app)
    with node.watching():
        upper_quartile = statistics.quantiles(lags(agent, app))[-1]
    at_most("seconds by which readings trail", upper_quartile, LEEWAY / 6)


def test_throttled_wait_on_an_idle_cpu(node):
    agent = node.agent()
    app = scenarios.container(node, "app")
    app.start("spin")
    scenarios.starve(app)
    check_up_to_date(node, agent, app)


def test_run_and_throttling_in_turns(node):
    agent = node.agent()
    app = scenarios.container(node, "app")
    app.start("spin")
    app.set_limit(0.5)
    check_up_to_date(node, agent, app)
