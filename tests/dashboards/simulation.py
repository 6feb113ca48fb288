"""Made-up series, sampled once a minute for an hour, and `promtool test rules` over them."""
import json
import subprocess
import tempfile

from harness import Failure
from sources import RULE_FILES

MINUTES = 60


def spell(name, labels):
    pairs = ",".join(f"{key}={json.dumps(value)}" for key, value in labels.items() if value)
    return f"{name}{{{pairs}}}"


def target(node="n1"):
    return {"job": "stallsplit", "instance": node, "node": node}


def series(name, labels, value_at, since=0, until=MINUTES):
    """It goes stale after `until`, as it does when a scrape lacks it."""
    values = ["_"] * since + [str(value_at(minute)) for minute in range(since, until + 1)]
    return [{"series": spell(name, labels), "values": " ".join(values + ["stale"])}]


def gauge(name, labels, value=1, **span):
    return series(name, labels, lambda _: value, **span)


def counter(name, labels, rate, **span):
    return series(f"stallsplit_{name}_total", labels, lambda minute: rate * 60 * minute, **span)


def pool(name, cpus, pressure, on="n1", **span):
    labels = {**target(on), "cpu_pool": name}
    return (gauge("stallsplit_node_cpus", labels, cpus, **span)
            + counter("node_capacity_seconds", labels, cpus, **span)
            + counter("node_contended_seconds", labels, cpus * pressure, **span))


def node(name="n1", pressure=0.0, psi=0.0, cpus=4, **span):
    return (gauge("up", target(name), **span) + pool("shared", cpus, pressure, name, **span)
            + counter("node_psi_seconds", target(name), psi, **span))


def pod_labels(name):
    return {**target(), **dict(zip(("namespace", "pod"), name.split("/")))}


def container(pod, name="app", running=0.0, throttled=0.0, own=0.0, neighbor=0.0, system=0.0,
              **span):
    labels = {**pod_labels(pod), "container": name}
    runnable = running + throttled + own + neighbor + system
    made = (counter("runnable_seconds", labels, runnable, **span)
            + counter("throttled_seconds", labels, throttled, **span))
    for source, rate in (("self", own), ("neighbor", neighbor), ("system", system)):
        made += counter("contention_seconds", {**labels, "source": source}, rate, **span)
    return made


def blame(victim, rate, **culprit):
    return counter("blame_seconds", {
        **pod_labels(victim), **{f"culprit_{key}": name for key, name in culprit.items()}}, rate)


def finding(name, labels=None, **span):
    return gauge("stallsplit_finding", {**target(), **(labels or {}), "finding": name}, **span)


def state_metric(name, copy="10.0.0.1:8080", **labels):
    """A series of kube-state-metrics, whose own address is the instance."""
    return gauge(name, {"job": "kube-state-metrics", "instance": copy, **labels})


def expect(expression, samples, minute=MINUTES):
    """`samples` are pairs of labels and a value."""
    return {"expr": expression, "eval_time": f"{minute}m", "exp_samples": [
        {"labels": spell("", labels), "value": value} for labels, value in samples]}


def shared_pages(seconds, summaries):
    """StallsplitPodStalled fires for just these causes of several victims, by their cause_id."""
    return {"alertname": "StallsplitPodStalled", "eval_time": f"{seconds}s", "exp_alerts": [{
        "exp_labels": {**target(), "severity": "critical", "scope": "node", "cause_id": cause_id},
        "exp_annotations": {
            "summary": summary, "runbook": "docs/alerts.md#stallsplitpodstalled",
            "description": "Their work waits so long for a CPU that their clients notice. For the "
            "victims and the fix, start with: kubectl stallsplit incidents --since -15m --node n1"},
    } for cause_id, summary in summaries.items()]}


def check(inputs, expressions, alerts=(), step="1m"):
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump({"rule_files": RULE_FILES, "evaluation_interval": step, "tests": [{
            "interval": step, "input_series": inputs, "promql_expr_test": expressions,
            "alert_rule_test": alerts}]}, file)
        file.flush()
        done = subprocess.run(["promtool", "test", "rules", file.name], text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode != 0:
        raise Failure(done.stdout)
