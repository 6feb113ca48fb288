"""Suggested limits in the rules and the dashboards, and the descheduler's series."""
from harness import equal
from simulation import (check, container, counter, expect, finding, gauge, node, pod_labels, pool,
                        series, state_metric, target)
from sources import BOARDS, fill, panels, policy

LIMITS = "deployment:stallsplit_suggested_limit_cores:max + 0"


def suggestion(pod, cores, bound="estimate", **span):
    return gauge("stallsplit_suggested_limit_cores",
                 {**pod_labels(f"shop/{pod}"), "container": "app", "bound": bound}, cores, **span)


def limit(deployment, cores, bound="estimate"):
    return {"namespace": "shop", "deployment": deployment, "container": "app",
            "bound": bound}, cores


def owner(kind, name, owner_kind, owner_name, **labels):
    return state_metric(f"kube_{kind}_owner", namespace="shop", owner_kind=owner_kind,
                        owner_name=owner_name, **{kind: name}, **labels)


def test_limits_by_the_names_of_pods():
    check(suggestion("web-cart-7d9f8b6c54-x2x9z", 0.5) + suggestion("web-cart-66b7c4d8f-abcde", 9)
          + suggestion("web-cart-66b7c4d8f-qwrtp", 0.75) + suggestion("db-0", 2)
          + suggestion("pay-5c6d7f8b9-kk2lm", 1, "lower") + suggestion("backup-29012345-x2x9z", 3)
          + suggestion("log-agent-x2x9z", 4),
          [expect(LIMITS, [limit("web-cart", 0.75), limit("pay", 1, "lower")])])


def test_limits_by_owner():
    inputs = suggestion("odd-name", 0.5) + suggestion("job-7d9f8b6c54-x2x9z", 2)
    for copy in ("10.0.0.1:8080", "10.0.0.2:8080"):
        inputs += (owner("pod", "odd-name", "ReplicaSet", "cart-1", copy=copy)
                   + owner("replicaset", "cart-1", "Deployment", "cart", copy=copy)
                   + owner("pod", "job-7d9f8b6c54-x2x9z", "Job", "job-7d9f8b6c54", copy=copy))
    check(inputs, [expect(LIMITS, [limit("cart", 0.5)])])


def test_the_weekly_report_remembers():
    check(suggestion("cart-7d9f8b6c54-x2x9z", 0.5, until=10), [
        expect(LIMITS, []),
        expect("max_over_time(deployment:stallsplit_suggested_limit_cores:max[7d])",
               [limit("cart", 0.5)])])


def test_the_dashboards_say_whose_limit_to_raise():
    inputs = finding("throttled_by_parent", {**pod_labels("shop/nested"), "container": "app"})
    for pod in ("plain", "nested"):
        inputs += (suggestion(pod, 0.5) + container(f"shop/{pod}", throttled=0.5) + counter(
            "severe_seconds", {**pod_labels(f"shop/{pod}"), "cause": "throttled"}, 1))
    [table] = [panel for panel in panels(BOARDS["node"]) if panel["title"] == "What to resize"]
    check(inputs, [expect(f"max by (pod, setting) ({fill(table['targets'][0]['expr'], node='n1')})",
                          [({"pod": "plain", "setting": "estimate"}, 0.5),
                           ({"pod": "nested", "setting": "parent"}, 0.5)])])


def descheduler_sees(inputs, **percent):
    check(inputs, [expect(f"round(100 * {policy(r'query: (.+)')})", [
        ({"instance": name}, value) for name, value in percent.items()])])


def test_descheduler_tells_contention_from_throttling():
    descheduler_sees(node("rivals", pressure=0.6, psi=0.9) + node("throttled", psi=0.9)
                     + pool("reserved", 1, 0.9, "throttled") + node("pinned", cpus=0)
                     + pool("reserved", 1, 0.5, "pinned"), rivals=60, throttled=0, pinned=50)


def test_descheduler_gets_every_node_once_and_in_range():
    inputs = (node("over", pressure=1.02) + node("empty", cpus=0) + node("new", 0.9, since=57)
              + node("stopped", 0.9, until=58) + gauge("up", target("down"), 0)
              + node("nan", pressure=float("nan")))
    for copy in ("10.0.0.1:8080", "10.0.0.2:8080"):
        for name in ("over", "stopped", "bare"):
            inputs += state_metric("kube_node_info", copy, node=name)
    descheduler_sees(inputs, over=100, empty=20, new=20, stopped=20, down=20, nan=20, bare=20)


def test_descheduler_is_not_misled_by_a_restart():
    labels = {**target(), "cpu_pool": "shared"}
    descheduler_sees(
        series("stallsplit_node_capacity_seconds_total", labels, lambda minute: minute % 58 * 240)
        + series("stallsplit_node_contended_seconds_total", labels,
                 lambda minute: minute % 58 * 120), n1=50)


def test_an_unknown_node_is_between_the_thresholds():
    low, high = (int(policy(rf"\b{name}:\s+MetricResource: (\d+)"))
                 for name in ("thresholds", "targetThresholds"))
    equal("the thresholds' order", low < high, True)
    check(state_metric("kube_node_info", node="n1"), [
        expect(f"count(100 * {policy(r'query: (.+)')} > {low} < {high})", [({}, 1)])])
