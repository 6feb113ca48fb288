"""Every query and rule, on a real Prometheus that scrapes the real agent under load."""
import json
import math
import os
import re
import statistics
import time

import sources
from harness import LEEWAY, Failure, at_least, equal, near, note, wait_for
from harness.prometheus import Prometheus
from sources import BOARDS, RULE_FILES, panels, policy

SECONDS = 8
CHOICES = {"node": "n1", "namespace": "shop", "pod": "cart-7d9f8b6c54-x2x9z", "container": "app"}
# A kernel may be built or booted without these.
OPTIONAL = ("stolen_seconds_total", "node_psi_seconds_total", "node_steal_seconds_total")


def start_load(node):
    """Gives the chosen pod all that its dashboard shows: culprits, victims and both kinds of bound.

    Its `app` always wants more, which gives a lower bound, and `bursts` gives an estimate if it
    gets its limit after the agent has seen it run free.
    """
    pod = node.pod("shop", CHOICES["pod"])
    app, bursts = pod.container("app"), pod.container("bursts")
    app.start("spin")
    app.set_limit(0.1)
    bursts.start("burst", cpus=[node.home_cpu], work=0.05, period=0.53)
    node.pod("batch", "encode").container().start("spin", threads=4)
    node.unit("daemon.service").start("spin")
    starved = pod.container("starved")
    starved.set_shares(2)
    starved.start("spin")
    return app, bursts


def fill(text, **choices):
    return sources.fill(text, **{**CHOICES, "__rate_interval": "2s", "__interval": "1s",
                                 "__range": f"{SECONDS}s", **choices})


def run(prometheus, target, end, container="(app|bursts)"):
    query = fill(target["expr"], container=container)
    if target["instant"]:
        return prometheus.ask("query", query=query, time=end)["result"]
    return prometheus.ask("query_range", query=query, start=end - SECONDS, end=end,
                          step=1)["result"]


def samples(row):
    return row.get("values") or [row["value"]]


def faults_of(panel, target, rows):
    for row in rows:
        if not all(math.isfinite(float(value)) for _, value in samples(row)):
            yield f"no number for {row['metric']}"
        for label in re.findall(r"{{(\w+)}}", target.get("legendFormat", "")):
            # A lone slash is the root cgroup's name, and otherwise two empty labels joined.
            name, *others = (row["metric"].get(key) for key in (label, "cgroup", "culprit_cgroup"))
            if not name or (name == "/" and name not in others):
                yield f"no legend for {row['metric']}"
    if panel["type"] == "stat" and len(rows) > 1:
        yield "more than one figure"
    if panel["type"] == "table":
        headed = {override["matcher"]["options"] for override in panel["fieldConfig"]["overrides"]}
        labels = {label for row in rows for label in row["metric"]
                  if not any(re.search(name[1:-1], label) for name in headed if name[0] == "/")}
        if labels - headed:
            yield f"columns without a heading: {labels - headed}"


def check_panels(prometheus, page, end):
    absent = [name for name in OPTIONAL if f"stallsplit_{name}" not in page.text]
    faults, count = [], 0
    for name, board in BOARDS.items():
        for panel in panels(board):
            what = f"{name}: {panel['title']}"
            targets = [target for target in panel.get("targets", [])
                       if not any(metric in target["expr"] for metric in absent)]
            answers = [run(prometheus, target, end) for target in targets]
            count += len(targets)
            # The others have a query for each rank, pool or bound that there may be.
            needs_all = panel["type"] != "timeseries" or "Use against" in what
            if targets and not (all if needs_all else any)(answers) and "agent lost" not in what:
                faults.append(f"{what}: no data")
            faults += [f"{what}: {target['refId']}: {fault}"
                       for target, rows in zip(targets, answers)
                       for fault in faults_of(panel, target, rows)]
    note(f"{count} queries checked")
    if faults:
        raise Failure("\n".join(faults))


def check_variables(prometheus):
    for board in BOARDS.values():
        for variable in board["templating"]["list"][1:]:
            if variable["name"] == "moment":
                moment, = prometheus.query(fill(variable["query"])[len("query_result("):-1])
                near("the moment's age", time.time() - moment, 25, 25)
                continue
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            offered = prometheus.ask(f"label/{label}/values", **{"match[]": fill(series)})
            equal(f"{variable['query']} offers the choice", CHOICES[variable["name"]] in offered,
                  True)


def check_figures(prometheus, end):
    def rows(board, title, column=0):
        panel, = (panel for panel in panels(BOARDS[board]) if panel["title"] == title)
        return run(prometheus, panel["targets"][column], end, "app")

    def figure(*where):
        row, = rows(*where)
        return statistics.mean(float(value) for _, value in samples(row)[-4:])

    # Two workloads that never sleep share one CPU, so that one is always under pressure.
    at_least("pressure", figure("node", "Pressure"), 0.9 / os.cpu_count())
    near("the limit", figure("pod", "Use against limit: $container", 1), 0.1, 1e-6)
    near("the use", figure("pod", "Use against limit: $container", 0), 0.1, LEEWAY)
    equal("the throttled pods", [row["metric"]["pod"] for row in rows(
        "cluster", "Most throttled pods")], [CHOICES["pod"]])
    culprits = {row["metric"]["culprit_workload"] for row in rows("pod", "Culprits")}
    equal(f"the culprit is among {culprits}", "batch/encode" in culprits, True)


def check_rules(prometheus):
    def rules():
        return [rule for group in prometheus.ask("rules")["groups"] for rule in group["rules"]]

    wait_for("each group's turn", lambda: all(rule["health"] != "unknown" for rule in rules()), 20)
    equal("rules that fail", [rule for rule in rules() if rule["health"] != "ok"], [])
    for rule in rules():
        # These need minutes of data, which test_alerts.py and test_paging.py give them.
        if rule["type"] == "recording" and not re.search("from_start|stalled|paged", rule["name"]):
            equal(f"{rule['name']} has data", bool(prometheus.query(rule["name"])), True)
    equal("what the descheduler reads of a new node", prometheus.query(
        policy("query: (.+)") + '{instance="n1"}'), [0.2])
    # The windows are five minutes long, so the time lost takes a while to pass the thresholds.
    wait_for("an alert that names the culprit", lambda: any(
        alert["labels"].get("pod") == "encode"
        and re.search(r"culprit is \S+/daemon\.service\.$", alert["annotations"]["description"])
        for alert in prometheus.ask("alerts")["alerts"]), 30, every=1)
    pending = json.dumps([alert["labels"] for alert in prometheus.ask("alerts")["alerts"]])
    equal(f"an agent's alert is among {pending}", "StallsplitAgent" in pending, False)


def test_every_query_returns_data(node):
    app, bursts = start_load(node)
    agent = node.agent("--histograms")
    node.measure(agent, 4, [app])
    bursts.set_limit(0.1)
    prometheus = Prometheus(node, agent, RULE_FILES, {"instance": "n1", "node": "n1"})
    with node.watching():
        time.sleep(SECONDS)
        wait_for("both kinds of suggested limit, and a finding", lambda: prometheus.query(
            "count(count by (bound) (stallsplit_suggested_limit_cores)) == 2 "
            'and on () stallsplit_finding{namespace="shop"}'), 15, every=0.5)
        time.sleep(2)
    end = time.time()
    check_panels(prometheus, agent.scrape(), end)
    check_variables(prometheus)
    check_figures(prometheus, end)
    check_rules(prometheus)
