"""Advice on requests and weights is applied to real cgroups, and must do what it predicts."""
import json
import os
import time

from harness import BINARY, Skip, at_least, at_most, contains, equal, near, note, wait_for
from harness.terminal import Terminal
from test_explain import answer, check_printed, start_explain
from trials import chosen, waiting


def ask(node, agent, name):
    with node.watching():
        asked = [start_explain(node, agent, name, *flags) for flags in ([], ["--json"])]
        note(answer(asked[0]))
        rows = json.loads(answer(asked[1]))["workloads"]
    return asked[0].stdout, max(rows, key=lambda row: row["runnable"])


def lost_by(node, cgroup, seconds=1):
    """Of one spinner, which waits whenever the kernel does not charge it."""
    with node.watching():
        began, before = time.monotonic(), cgroup.usage()
        time.sleep(seconds)
        return 1 - (cgroup.usage() - before) / (time.monotonic() - began)


def check_prediction(node, cgroup, choice):
    lost = lost_by(node, cgroup)
    near(f"the prediction for {choice}", waiting(choice), lost, max(lost / 4, 0.03))


def spinner(pod, request):
    container = pod.container()
    container.set_request(request)
    container.start("spin")
    return container


def test_each_choice_for_a_starved_pod(node):
    agent = node.agent()
    app = spinner(node.pod("shop", "cart"), 0.1)
    culprit = spinner(node.pod("batch", "encode", qos="Guaranteed"), 0.6)
    agent.await_series(app)
    words, row = ask(node, agent, "cart")
    equal("the severity", row["severity"], "high")
    cores = row["suggested_request_cores"]
    check_printed(words, '{"requests":{"cpu":"Nm"}}', cores * 1000)
    equal("the changes", {each["change"] for each in row["what_if"]}, {"request", "culprit_limit"})
    # A gauge follows a pod's first whole second, which can end just after explain's window.
    wait_for("the gauge", lambda: agent.scrape().select("suggested_request_cores", app.pod.labels))
    page = agent.fresh()
    near("the gauge", page.value("suggested_request_cores", app.pod.labels), cores, cores / 4)
    at_least("severe seconds", page.value("severe_seconds_total", app.pod.labels,
                                          cause="contention"), 0.9)
    equal("those of the culprit", page.total("severe_seconds_total", culprit.pod.labels), 0)
    for choice in row["what_if"]:
        with chosen(choice, app, culprit, 0.1):
            check_prediction(node, app, choice)


def test_a_best_effort_pod_with_an_idle_sidecar(node):
    agent = node.agent()
    pod = node.pod("shop", "cart", qos="BestEffort")
    pod.container("sidecar").set_request(0)
    app = spinner(pod, 0)
    spinner(node.pod("batch", "encode", qos="BestEffort"), 0)
    agent.await_series(app)
    words, row = ask(node, agent, "cart")
    equal("the severity of a batch job at half speed", row["severity"], "low")
    cores = row["suggested_request_cores"]
    check_printed(words, '\n  {"spec":{"containers":[{"name":"app","resources":'
                  '{"requests":{"cpu":"Nm"}}}]}}\n', cores * 1000)
    pod.remove()
    replaced = spinner(node.pod("shop", "cart-2"), cores)
    check_prediction(node, replaced, row["what_if"][0])
    at_most("the contention predicted", row["what_if"][0]["contention"], 0.06)


def test_a_pod_behind_a_daemon_and_a_daemon_behind_pods(node):
    agent = node.agent()
    app = spinner(node.pod("shop", "cart"), 1)
    backup = node.unit("backup.service")
    backup.start("spin")
    agent.await_series(backup)
    for name, victim in (("cart", app), ("backup.service", backup)):
        words, row = ask(node, agent, name)
        weight = row["suggested_weight"]
        equal("the cgroup, and any request", (weight["cgroup"], "suggested_request_cores" in row),
              (backup.parent.path, False))
        check_printed(words, "systemctl set-property 'system.slice' CPUWeight=N\n", weight["value"])
        backup.parent.set_weight(weight["value"])
        check_prediction(node, victim, row["what_if"][0])
        at_most("the contention predicted", row["what_if"][0]["contention"], 0.06)
        backup.parent.set_weight(100)


def test_no_weight_helps_against_real_time(node):
    """Without the recorder, so that the counters alone must tell."""
    agent = node.agent("--no-threads")
    app = spinner(node.pod("shop", "cart"), 0.1)
    culprit = node.pod("media", "mixer").container()
    culprit.allow_realtime()
    culprit.start("burst", work=0.006, period=0.01, fifo=1)
    agent.await_series(culprit)
    words, row = ask(node, agent, "cart")
    contains("the answer", words, "by media/mixer")
    contains("the answer", words, "real-time threads")
    equal("advice", ([key for key in row if "suggested" in key], row["what_if"]), ([], []))
    equal("the gauge", agent.fresh().select("suggested_request_cores", app.pod.labels), [])


def test_work_that_asked_for_idle_time_is_no_pressure(node):
    batch = node.pod("batch", "encode")
    if not (batch.directory() / "cpu.idle").exists():
        raise Skip("cgroups have no cpu.idle before Linux 5.15")
    others = [cpu for cpu in node.cpus if cpu != node.cpu]
    agent = node.agent(*(("--reserved-cpus", ",".join(map(str, others))) if others else ()))
    job = batch.container()
    job.start("spin")
    node.pod("shop", "cart").container().start("burst", work=0.006, period=0.01)

    def pressure():
        window = node.measure(agent, 1.5, [job])
        return window.rate("node_contended_seconds_total", cpu_pool="shared")

    at_least("the pressure without cpu.idle", pressure(), 0.4)
    batch.write("cpu.idle", 1)
    agent.fresh()
    # Threads outside the test that wait on this CPU are real pressure.
    with node.undisturbed(0.1 / os.cpu_count()):
        with_idle = pressure()
    at_most("the pressure with it", with_idle, 0.15)
    words, row = ask(node, agent, "encode")
    equal("the verdict and the severity", (row["verdict"], row["severity"]), ("contended", "none"))
    contains("the answer", words, "is fine: with cpu.idle")


def test_a_resize_ends_the_gauges_and_top_has_the_severe_first(node):
    agent = node.agent()
    starved = spinner(node.pod("shop", "starved"), 0.02)
    capped = spinner(node.pod("batch", "capped"), 1)
    capped.start("spin", threads=3)
    capped.set_limit(0.9)
    agent.await_series(capped)
    top = node.run([BINARY, "top", "--url", agent.url, "--json", "--count=1", "--interval=2"])
    first, second = [row for row in json.loads(top.stdout)["workloads"] if row["pod"]][:2]
    equal("the first rows", [(row["pod"], row["severity"]) for row in (first, second)],
          [("starved", "high"), ("capped", "low")])
    with Terminal([BINARY, "top", "--url", agent.url], (80, 24), {}) as terminal:
        note(terminal.shows(r"^>.shop/starved .*contended!!"))

    def gauges():
        page = agent.fresh()
        return [len(page.select("suggested_limit_cores", capped.labels)),
                len(page.select("suggested_request_cores", starved.pod.labels))]

    wait_for("both gauges", lambda: gauges() == [1, 1])
    for process in capped.processes:
        process.kill()
    node.measure(agent, 1.5, [starved])
    equal("the gauges after the trouble", gauges(), [1, 1])
    capped.set_limit(2)
    starved.set_request(1)
    equal("the gauges after the resizes", gauges(), [0, 0])
