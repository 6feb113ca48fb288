"""Each alert fires where it should, in the right words, and no other alert fires with it."""
import re

from harness import REPOSITORY, contains, equal
from simulation import (MINUTES, blame, check, container, counter, expect, finding, gauge, node,
                        pod_labels, pool, series, shared_pages, state_metric, target)
from sources import alerts

CART = "shop/cart"
DNS = "kube-system/dns"
TRAIN = {"namespace": "ml", "pod": "train"}
CART_APP = {**pod_labels(CART), "container": "app"}
FIRING = 'count by (alertname) (ALERTS{alertstate="firing"})'
PAGES = 'count(ALERTS{severity="critical", alertstate="firing"})'


def fires(name, inputs, labels, description, summary=None):
    fields = alerts()[f"Stallsplit{name}"]
    everything = [({"alertname": f"Stallsplit{name}"}, 1)]
    check(inputs, [expect(FIRING, everything), expect(FIRING, [], minute=9)], [{
        "alertname": f"Stallsplit{name}", "eval_time": f"{MINUTES}m", "exp_alerts": [{
            "exp_labels": {**labels, "severity": fields["severity"]},
            "exp_annotations": {"summary": summary or fields["summary"],
                                "runbook": fields["runbook"], "description": description}}]}])


def quiet(name, inputs):
    """Neither this alert nor another fires at any time in the hour."""
    contains("the alerts", " ".join(alerts()), f"Stallsplit{name}")
    check(inputs, [expect(f"max_over_time({FIRING}[{MINUTES}m:1m])", [])])


def waits(pod, culprit="No culprit is listed."):
    return f"{pod} on n1 waits behind others for 50% of the time that it wants to run. {culprit}"


def lost(reason, rate):
    return counter("lost_events", {**target(), "reason": reason}, rate)


def severe(labels, cause, share, **span):
    return counter("severe_seconds", {**labels, "cause": cause}, share, **span)


def test_a_stalled_pod_pages():
    def words(pod, why, name):
        return (f"{pod} on n1 was stalled for 50% of the last 5 minutes, {why}. "
                f"For the fix: kubectl stallsplit explain {name}")

    summary = "A pod's work waits so long for a CPU that its clients notice."
    for pod, name in ((CART, CART), ("-a/$(b c)", "_a/__b_c_")):
        fires("PodStalled", node() + severe(pod_labels(pod), "throttled", 0.5, since=20),
              pod_labels(pod), words(pod, "by its CPU limit", name), summary)
    contended = node() + severe(pod_labels(CART), "contention", 0.5, since=20)
    for inputs, why in (([], "others"), (blame(CART, 1, cgroup="_other")
                                         + blame(CART, 0.1, namespace="a", pod="b"), "a/b")):
        fires("PodStalled", contended + inputs, pod_labels(CART),
              words(CART, f"behind {why}", CART), summary)
    quiet("PodStalled", node() + severe(pod_labels(CART), "contention", 0.1))


def incident(cause_id, pods, cause="contention", kind="culprit", culprit=None, earlier=0, **span):
    """`earlier` victims have their series already."""
    labels = {**target(), "incident_id": cause_id, "cause_id": cause_id, "cause": cause,
              "kind": kind, **{f"culprit_{key}": name for key, name in (culprit or {}).items()}}
    return gauge("stallsplit_incident_victims", labels, earlier + len(pods), **span) + [
        each for pod in pods for each in gauge(
            "stallsplit_stalled_info", {**pod_labels(pod), "cause_id": cause_id}, **span)]


def test_victims_of_one_cause_share_a_page():
    for cause, fields, why in (
            ("contention", {"culprit": TRAIN}, "behind ml/train"),
            ("contention", {"culprit": {"cgroup": "/backup.service"}}, "behind /backup.service"),
            ("contention", {}, "behind another"),
            ("contention", {"kind": "overload"}, "on overloaded CPUs"),
            ("throttled", {"kind": "shared_quota", "culprit": {"cgroup": "/ci"}},
             "by the CPU limit of /ci")):
        check(severe(pod_labels(CART), cause, 1) + severe(pod_labels(DNS), cause, 1)
              + incident("a", [CART, DNS], cause, **fields), [],
              [shared_pages(600, {"a": f"On n1, 2 workloads stalled {why}."})])


def test_a_page_outlasts_a_brief_culprit_but_not_a_lasting_one():
    check(severe(pod_labels(CART), "contention", 1) + severe(pod_labels(DNS), "contention", 1)
          + incident("a", [CART, DNS], culprit=TRAIN, until=9)
          + incident("b", [CART, DNS], culprit={"cgroup": "/b"}, since=10, until=12)
          + incident("c", [CART, DNS], culprit={"cgroup": "/c"}, since=13),
          [expect('count by (cause_id) (max_over_time(ALERTS{severity="critical"}[1h]))',
                  [({"cause_id": "a"}, 1), ({"cause_id": "c"}, 1)])],
          [shared_pages(60 * minute, {page: f"On n1, 2 workloads stalled behind {culprit}."})
           for minute, page, culprit in ((9, "a", "ml/train"), (11, "a", "/b"), (20, "c", "/c"))])


def test_the_page_of_a_first_victim_tells_of_those_that_join():
    check(severe(pod_labels(CART), "contention", 1)
          + severe(pod_labels(DNS), "contention", 1, since=10)
          + gauge("stallsplit_stalled_info", {**pod_labels(CART), "cause_id": "a"})
          + incident("a", [DNS], culprit=TRAIN, earlier=1, since=10), [], [{
              "alertname": "StallsplitPodStalled", "eval_time": "20m", "exp_alerts": [{
                  "exp_labels": {**pod_labels(CART), "severity": "critical"},
                  "exp_annotations": {
                      "summary": "On n1, 2 workloads stalled behind ml/train.",
                      "runbook": "docs/alerts.md#stallsplitpodstalled",
                      "description": f"{CART} on n1 was stalled for 100% of the last 5 minutes, "
                      f"behind others. For the fix: kubectl stallsplit explain {CART}"}}]}])


def test_a_pod_with_a_cause_of_its_own_pages_beside_them():
    together = severe(pod_labels(DNS), "contention", 1) + incident("a", [DNS, "a/b"])
    for cause, kind in (("throttled", "own_limit"), ("contention", "own_threads")):
        check(together + severe(pod_labels(CART), cause, 1) + incident("b", [CART], cause, kind),
              [expect('count by (pod) (ALERTS{alertstate="firing", severity="critical"})',
                      [({}, 1), ({"pod": "cart"}, 1)], 10)])


def test_jobs_that_stall_together_page_nobody():
    quiet("PodStalled", node() + severe(pod_labels(CART), "contention", 1)
          + incident("a", [CART, "a/b"]) + priority(CART, "", created_by_kind="Job"))


def test_batch_work_never_pages():
    stalled = node() + severe(pod_labels(CART), "throttled", 1)
    quiet("PodStalled", stalled + container(CART, running=0.01, throttled=0.04))
    quiet("PodStalled", stalled + priority(CART, "", created_by_kind="Job"))


def test_a_rollout_with_too_low_a_limit_pages():
    check(severe(pod_labels(CART), "throttled", 1) + container(CART, running=0.01, throttled=0.04)
          + priority(CART, "", created_by_kind="ReplicaSet"), [expect(PAGES, [({}, 1)], 5)])


def test_a_service_that_was_throttled_while_it_started_pages_later():
    def throttled(minute):
        return 60 * (min(minute, 4) + max(minute - 20, 0))

    check(container(CART, "proxy") + counter("runnable_seconds", CART_APP, 1)
          + series("stallsplit_throttled_seconds_total", CART_APP, throttled)
          + series("stallsplit_severe_seconds_total", {**pod_labels(CART), "cause": "throttled"},
                   throttled),
          [expect('count(max_over_time(ALERTS{severity="critical"}[20m]))', [], 20),
           expect(PAGES, [({}, 1)], 25)])


def test_a_throttled_pod_on_an_idle_node_raises_no_node_alert():
    fires("PodThrottled", node(psi=0.8) + container(CART, running=0.2, throttled=0.8),
          pod_labels(CART), "shop/cart on n1 is held back by its CPU limit for 80% of the time "
          "that it wants to run.")


def test_throttling_counts_by_time_lost():
    # A millisecond in each period, a pod that hardly runs, an idle one, and a short spell.
    quiet("PodThrottled", node() + container(CART, running=0.5, throttled=0.01)
          + container("shop/tiny", running=0.001, throttled=0.004) + container("shop/idle")
          + container("shop/job", running=0.2, throttled=0.8, until=10))


def test_a_contended_pod_names_its_culprit():
    victim = (node() + container(CART, running=0.25, neighbor=0.4)
              + container(CART, "proxy", running=0.25, system=0.1))
    others = blame(CART, 0.25, cgroup="_other") + blame(CART, 0.05, namespace="a", pod="b")
    for culprit, name in (({"namespace": "batch", "pod": "encode"}, "batch/encode"),
                          ({"pod": "0f3a"}, "0f3a"),
                          ({"cgroup": "/system.slice/x.service"}, "/system.slice/x.service")):
        fires("PodContended", victim + others + blame(CART, 0.2, **culprit), pod_labels(CART),
              waits(CART, f"The main culprit is {name}."))
    fires("PodContended", victim, pod_labels(CART), waits(CART))


def test_a_pod_in_its_own_way_is_not_contended():
    quiet("PodContended", node() + container(CART, running=1, own=7, neighbor=0.1)
          + container("shop/tiny", running=0.001, neighbor=0.004))


def starved(pod, harm=0.15):
    return (node() + container(pod, running=0.03, neighbor=0.03)
            + severe(pod_labels(pod), "contention", harm))


def priority(pod, name, **labels):
    namespace, pod = pod.split("/")
    return state_metric("kube_pod_info", namespace=namespace, pod=pod, priority_class=name,
                        **labels)


def test_critical_is_kube_system_without_kube_state_metrics():
    fires("CriticalPodStarved", starved(DNS), pod_labels(DNS), waits(DNS))
    quiet("CriticalPodStarved", starved(CART) + container(DNS, running=0.5, neighbor=0.05))
    quiet("CriticalPodStarved", starved(DNS, harm=0))


def test_critical_is_the_priority_class_with_kube_state_metrics():
    for name in ("system-node-critical", "system-cluster-critical"):
        fires("CriticalPodStarved", starved(CART) + priority(CART, name)
              + priority(CART, name, copy="10.0.0.2:8080"), pod_labels(CART), waits(CART))
    quiet("CriticalPodStarved", starved(DNS) + priority(DNS, ""))


def test_pod_on_reserved_cpus():
    name = "runs_on_reserved_cpus"
    fires("PodOnReservedCPUs", node() + finding(name, CART_APP)
          + finding(name, {**CART_APP, "container": "proxy"}), pod_labels(CART),
          "shop/cart takes time on the reserved CPUs of n1.")
    quiet("PodOnReservedCPUs", node() + finding(name, CART_APP, until=10))


def test_throttled_on_exclusive_cpus():
    name = "throttled_on_exclusive_cpus"
    for labels, who in ((CART_APP, "app in shop/cart"), ({**target(), "cgroup": "/db"}, "/db")):
        fires("ThrottledOnExclusiveCPUs", node() + finding(name, labels), labels,
              f"{who} owns its CPUs on n1, and is throttled all the same.")
    quiet("ThrottledOnExclusiveCPUs", node() + finding(name, CART_APP, until=5)
          + finding("throttled_below_limit", CART_APP))


def test_node_under_pressure():
    words = "On n1, one workload waits behind another during 50% of the CPU time."
    fires("NodeUnderPressure", node(pressure=0.5) + node("n2"), target(), words)
    fires("NodeUnderPressure", node(cpus=0) + pool("reserved", 1, 0.5), target(), words)
    quiet("NodeUnderPressure", node(pressure=0.3, psi=0.95) + pool("reserved", 1, 0.9)
          + pool("exclusive", 2, 0.9))


def test_system_starved():
    words = "The system daemons of n1 wait for CPUs that pods hold."
    harmed = node() + severe({**target(), "cgroup": "/kubelet.service"}, "contention", 0.5)
    fires("SystemStarved", harmed + finding("system_starved"), target(), words)
    comes_and_goes = series("stallsplit_finding", {**target(), "finding": "system_starved"},
                            lambda minute: "stale" if minute % 3 else 1)
    fires("SystemStarved", harmed + comes_and_goes, target(), words)
    quiet("SystemStarved", harmed + finding("system_starved", until=2))
    quiet("SystemStarved", node() + finding("system_starved")
          + severe({**target(), "cgroup": "/system.slice/backup.service"}, "contention", 1))


def test_shared_pool_exhausted():
    fires("SharedPoolExhausted", node() + finding("shared_pool_exhausted"), target(),
          "The shared pool of n1 is empty, or under pressure while exclusive CPUs idle.")
    quiet("SharedPoolExhausted", node() + finding("shared_pool_exhausted", until=5))


def test_agent_down():
    fires("AgentDown", gauge("up", target(), 0) + node("n2"), target(),
          "Prometheus cannot scrape the agent on n1.")
    quiet("AgentDown", series("up", target(), lambda minute: int(not 20 < minute < 25))
          + gauge("up", {"job": "other", "instance": "n1"}, 0))


def test_agent_missing():
    fires("AgentMissing", gauge("up", {"job": "other"}), {"job": "stallsplit"},
          'No target has the label job="stallsplit".')
    gone = node(until=20) + node("n2")
    fires("AgentMissing", gone + state_metric("kube_node_info", node="n1"),
          {"instance": "n1", "node": "n1"}, "n1 had an agent, and has none now.")
    # n1 has left the cluster, and the other never had an agent.
    quiet("AgentMissing", gone + state_metric("kube_node_info", node="windows"))


def test_agent_losing_events():
    for reason, rate, shown in (("max_workloads", 0.05, "50m"), ("ledger_full", 5, "5"),
                                ("recursion", 2, "2")):
        fires("AgentLosingEvents", node() + lost(reason, rate), {**target(), "reason": reason},
              f"The agent on n1 loses {shown} events a second to {reason}.")


def test_workloads_that_stay_beyond_the_cap():
    def unnamed(rate):
        return node() + counter("runnable_seconds", {**target(), "cgroup": "_other"}, rate)

    fires("AgentLosingEvents", unnamed(0.5), target(),
          "The agent on n1 cannot name the workloads behind 0.50 seconds of thread time a second.")
    quiet("AgentLosingEvents", unnamed(0.01))


def test_a_hardened_kernel_pages_nobody():
    quiet("AgentLosingEvents", node(cpus=2) + lost("missed_switch", 500) + lost("recursion", 0.1)
          + lost("max_threads", 0))


def test_every_alert_has_both_cases_and_a_runbook():
    with open(__file__) as file:
        cases = file.read()
    for kind in ("fires", "quiet"):
        equal(f"the alerts with a case that {kind}",
              {f"Stallsplit{name}" for name in re.findall(rf'{kind}\("(\w+)"', cases)},
              set(alerts()))
    equal("the runbooks", re.findall(r"^### (\w+)$", (REPOSITORY / "docs/alerts.md").read_text(),
                                     re.M), list(alerts()))
    for name, fields in alerts().items():
        equal(f"{name}'s runbook", fields["runbook"], f"docs/alerts.md#{name.lower()}")
