"""The rules on recorded scrapes of a healthy busy node and of two real incidents."""
import json
import re
import subprocess
import time
from urllib.parse import urlencode, urlsplit

from harness import at_least, equal, near
from harness.agent import fetch
from harness.simulated import prometheus_holding, victoria_holding
from recorded import (ALONE, BASELINE, LIMITED, NEIGHBOR, SCRAPES, TWO_CAUSES, TWO_FILE,
                      as_openmetrics, for_promtool, series)
from simulation import check, expect
from sources import BOARDS, RULE_FILES, fill, panels

CACHE = "session-cache-5c6d7f8b9-kk2lm"
CHECKOUT = "checkout-7d9f8b6c5-x2k4q"
DNS = "coredns-66b7c4d8f-qwrtp"


def critical(state, since, until, *alerts):
    """These, and no others, are in that state at some time in the stretch."""
    return expect(f'group by (alertname, pod) (max_over_time(ALERTS{{severity="critical", '
                  f'alertstate=~"{state}"}}[{until - since}m]))',
                  [({"alertname": f"Stallsplit{name}", "pod": pod}, 1) for name, pod in alerts],
                  until)


def test_who_is_paged():
    backup = '{pod=~"backup-.+"}'
    check(for_promtool(), [
        expect(f"count(pod:stallsplit_throttled:ratio_rate5m{backup} > 0.5)", [({}, 1)],
               BASELINE[-1]),
        # The kubelet waits all along, but never for long.
        expect('count(stallsplit_finding{finding="system_starved"})', [({}, 1)], BASELINE[-1]),
        critical("pending|firing", BASELINE.start, BASELINE[-1]),
        critical("firing", LIMITED.start, LIMITED.start + 5, ("PodStalled", CACHE)),
        critical("pending|firing", NEIGHBOR.start - 2, NEIGHBOR.start),
        critical("firing", NEIGHBOR.start, NEIGHBOR.start + 4, ("PodStalled", "")),
        critical("firing", NEIGHBOR.start, NEIGHBOR[-1], ("CriticalPodStarved", DNS),
                 ("PodStalled", ""))])


def ask(url, query, moment):
    response = fetch(urlsplit(url).port,
                     f"/api/v1/query?{urlencode(dict(query=query, time=moment))}")
    equal(f"the status of {query}, with {response.body[:300]}", response.status, 200)
    return {frozenset((key, value) for key, value in row["metric"].items()
                      if key != "__name__" and value):
            float(row["value"][1]) for row in json.loads(response.body)["data"]["result"]}


def test_each_of_two_causes_has_its_own_row_of_stalls():
    start = int(time.time()) // 60 * 60 - 3600
    [query] = [panel["targets"][0]["expr"] for panel in panels(BOARDS["cluster"])
               if panel["title"] == "Stalls"]
    query = fill(query, namespace=".*", __range="1h", __interval="1m", __rate_interval="4m")
    with prometheus_holding(as_openmetrics(series(file=TWO_FILE), start)) as url:
        rows = {dict(labels).get("culprit_workload"): seconds
                for labels, seconds in ask(url, query, start + 60 * TWO_CAUSES[-1] + 1).items()
                if dict(labels)["workload"].endswith("stalled together")}
    # A job's victims take up to 2 scrapes to stall, and the rates blur that by one more.
    for culprit, began in (("ml/train", ALONE.start), ("video/encode", TWO_CAUSES.start)):
        near(f"the minutes behind {culprit}", rows[culprit] / 60, TWO_CAUSES[-1] - began, 3)


def test_victoria_metrics_agrees():
    """A job of two minutes must weigh two fifths in both, which rate() does not give."""
    equal("what vmalert says of the rules", subprocess.run(
        ["vmalert", "-dryRun", "-loggerLevel=ERROR", *(f"-rule={name}" for name in RULE_FILES)],
        capture_output=True, text=True).returncode, 0)
    start = int(time.time()) // 60 * 60 - 60 * SCRAPES - 600
    short = ("stallsplit_throttled_seconds_total", {"namespace": "a", "pod": "job"},
             [None] * (SCRAPES - 3) + [0, 60, 120])
    text = as_openmetrics([*series(), short], start)
    end = start + 60 * (SCRAPES - 1) + 1
    with open(RULE_FILES[0]) as file:
        rules = re.findall(r"expr: \|?((?:.|\n {10})+)", file.read())
    queries = [rule for rule in rules if ":stallsplit" not in rule] + [
        fill(target["expr"], __range="1h", __interval="1m", __rate_interval="4m")
        for board in BOARDS.values() for panel in panels(board)
        for target in panel.get("targets", []) if target["instant"]]
    with prometheus_holding(text) as first, victoria_holding(text) as second:
        at_least("the queries", len(queries), 30)
        for query in queries:
            theirs, ours = (ask(url, query, end) for url in (second, first))
            for labels in theirs.keys() | ours.keys():
                want = ours.get(labels, 0)
                # They extrapolate differently, by up to one scrape in five.
                near(f"{dict(labels).get('pod')} of ...{query[-120:]!r}", theirs.get(labels, 0),
                     want, 0.2 * want + 0.02)
