"""How often, and how soon, StallsplitPodStalled pages for recorded nodes with many services.

A recording has a few seconds of each situation. They are repeated to last for minutes, and then
scraped every 30 s, as the chart does.
"""
import itertools

from recorded import (ALONE, BUSY, CROWD_FILE, HEALTHY, JOINED, OVERLOADED, STALLED, STARTING,
                      TWO_CAUSES, TWO_FILE, series)
from simulation import check, expect, shared_pages, spell, state_metric

STEP = 15
LEAD = 660  # seconds, after which the services are no longer new
PAGES = 'ALERTS{alertname="StallsplitPodStalled", alertstate="firing"}'
SERIES = list(series("n1", CROWD_FILE, stretch=1))
TWO_SERIES = list(series("n1", TWO_FILE, stretch=1))


def repeat(stretch, seconds):
    return list(itertools.islice(itertools.cycle(stretch), seconds))


def stall(stretch, seconds):
    """Its real onset, and then its last seconds again and again."""
    return [*stretch, *repeat(stretch[-4:], seconds - len(stretch))]


def scraped(seconds, phase, start_length=5, recorded=SERIES):
    """`seconds` says which recorded second is played in each. The first scrape is at `phase`."""
    for name, labels, values in recorded:
        played = [values[second] for second in seconds]
        if name.endswith("_total"):
            totals = itertools.accumulate(
                (values[second] or 0) - (values[second - 1] or 0) for second in seconds)
            played = [None if value is None else total for value, total in zip(played, totals)]
        if name == "stallsplit_startup_seconds":
            played = [value and start_length for value in played]
        yield {"series": spell(name, labels), "values": " ".join(
            "stale _" if value is None else f"{value:f} _" for value in played[phase::2 * STEP])}


def at(seconds, expression, samples):
    return {**expect(expression, samples), "eval_time": f"{seconds}s"}


def ever(seconds, samples):
    """One sample for each page in that time, by its pod."""
    return at(seconds, f"count by (pod) (max_over_time({PAGES}[{seconds}s]))", samples)


def test_none_for_a_healthy_busy_node():
    busy = ("sum(rate(stallsplit_node_busy_seconds_total[5m])) "
            "/ sum(rate(stallsplit_node_capacity_seconds_total[5m]))")
    check(list(scraped(repeat(BUSY, 900), 0)),
          [at(600, f"count({busy} > 0.95)", [({}, 1)]), ever(900, [])], step=f"{STEP}s")


def test_one_within_two_minutes_for_one_cause():
    for stretch, phase in itertools.product((STALLED, OVERLOADED), (0, 29)):
        seconds = repeat(BUSY, LEAD) + stall(stretch, 180) + repeat(BUSY, 420)
        check(list(scraped(seconds, phase)), [
            at(LEAD + 120 - phase, f"count({PAGES})", [({}, 1)]),
            ever(len(seconds), [({}, 1)]),
            at(len(seconds) - 60, PAGES, [])], step=f"{STEP}s")


def incident_of(culprit, second):
    """The cause_id and the number of victims that the agent gave in that second."""
    [found] = [(labels["cause_id"], int(values[second])) for name, labels, values in TWO_SERIES
               if name == "stallsplit_incident_victims" and labels["culprit_pod"] == culprit
               and values[second]]
    return found


def test_two_for_two_causes_on_one_node():
    train, behind_train = incident_of("train", TWO_CAUSES[-1])
    encode, behind_encode = incident_of("encode", TWO_CAUSES[-1])
    first = {train: f"On n1, {behind_train} workloads stalled behind ml/train."}
    both = {**first, encode: f"On n1, {behind_encode} workloads stalled behind video/encode."}
    seconds = (repeat(HEALTHY, LEAD) + repeat(JOINED[-2:], 150) + stall(TWO_CAUSES, 180)
               + repeat(HEALTHY, 360))
    check(list(scraped(seconds, 0, recorded=TWO_SERIES)),
          [ever(len(seconds), [({}, 2)]), at(len(seconds) - 30, PAGES, [])],
          [shared_pages(LEAD + 120, first), shared_pages(LEAD + 150 + 120, both),
           shared_pages(LEAD + 450, both)], step=f"{STEP}s")


def test_no_second_one_when_victims_join_or_leave():
    alone, joined = ALONE[-2:], JOINED[-2:]
    for parts, page in (
            (repeat(alone, 90) + repeat(joined, 180) + repeat(alone, 400), {}),
            (repeat(alone, 180) + repeat(joined, 400), {"pod": "web-0"})):
        seconds = repeat(HEALTHY, LEAD) + parts
        check(list(scraped(seconds, 0, recorded=TWO_SERIES)), [
            ever(len(seconds), [(page, 1)]),
            at(len(seconds), f"min_over_time(absent({PAGES})[6m:{STEP}s])", [])], step=f"{STEP}s")


def test_none_for_a_start_that_is_over():
    """With kube-state-metrics, which rules out that the pod is batch work."""
    [severe] = [values for name, labels, values in SERIES if "severe" in name
                and (labels["pod"], labels["cause"]) == ("starter", "throttled")]
    throttled = [second for second in STARTING
                 if (severe[second] or 0) - (severe[second - 1] or 0) > 0.5]
    owner = state_metric("kube_pod_info", namespace="shop", pod="starter",
                         created_by_kind="ReplicaSet")
    for length, pages in ((100, []), (400, [({"pod": "starter"}, 1)])):
        seconds = (repeat(BUSY, 60) + stall(throttled, length)
                   + list(range(throttled[-1] + 1, STARTING.stop)) + repeat(STARTING[-2:], 360))
        check([*scraped(seconds, 0, length), *owner], [ever(len(seconds), pages)], step=f"{STEP}s")
