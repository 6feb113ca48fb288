"""The plan for a node, with loads that are light enough for an emulated guest on cgroup v2."""
import json
import time

from harness import at_least, at_most, contains, equal, near, note
from test_explain import answer, start_explain

CORES = 0.1


def start_service(app):
    """It gets jobs of 4 ms at random, and the same ones in every two seconds."""
    return app.start("queue", work=0.004, period=0.004 / CORES, count=50)


def stall_three_services(node, culprit):
    agent = node.agent()
    apps = [node.pod("shop", f"web{index}").container() for index in range(3)]
    for app in apps:
        app.set_request(0.02)
        start_service(app)
    agent.await_series(apps[-1])
    time.sleep(4)
    culprit.start("spin", threads=2)
    time.sleep(2)
    return agent, apps


def plan_of(process):
    return {fix["pod"]: fix["to"] for fix in json.loads(answer(process))["fixes"]}


def trial(node, apps, culprit):
    """By the kernel's counters: the worst service's time in jobs, running or waiting, per second,
    and the culprit's share of the CPU time that the services leave."""
    # A backlog takes seconds to drain, and a slow guest shows the thread asleep even meanwhile.
    for app in apps:
        app.processes.pop().kill()
    services = [start_service(app) for app in apps]

    def reading():
        return (time.monotonic(), culprit.usage(), sum(app.usage() for app in apps),
                *(app.usage() + service.run_delay() for app, service in zip(apps, services)))

    with node.watching():
        before = reading()
        time.sleep(2)
        seconds, used, served, *in_jobs = (new - old for new, old in zip(reading(), before))
    return max(in_jobs) / seconds, used / (seconds - served)


def check_relief(node, apps, culprit):
    """No requests can do better than the control, in which the services have all that are left."""
    in_jobs, kept = trial(node, apps, culprit)
    for app in apps:
        app.set_request((len(node.cpus) - culprit.shares / 1024) / len(apps))
    best, _ = trial(node, apps, culprit)
    at_most("the control's time in jobs, which a backlog would make 1", best, 0.45)
    at_most("the worst service's time in jobs", in_jobs, 2 * best)
    at_least("the culprit's share of the spare CPU time", kept, 0.8)


def test_batch_work_gives_way(node):
    job = node.pod("ml", "train").container()
    job.set_request(1.3)
    agent, apps = stall_three_services(node, job)
    asked = [start_explain(node, agent, name, "--json") for name in ("web0", "web2", "train")]
    words = start_explain(node, agent, "train")
    note(answer(words))
    contains("the culprit's answer", words.stdout, "ml/train is stalling 3 pods")
    plan, *others = map(plan_of, asked)
    equal("the culprit's request", plan["train"], 0.01)
    for other in others:
        equal("whose requests change", set(other), set(plan))
        for pod, cores in plan.items():
            near(f"the request of {pod}", other[pod], cores, cores / 5)
    equal("the gauge", [len(agent.fresh().select("batch", each.labels)) for each in (job, apps[0])],
          [1, 0])
    # On cgroup v2, 10m weighs as much as 20m, so the services' requests rise too.
    for each in (job, *apps):
        each.set_request(plan.get(each.pod.name, 0.02))
    check_relief(node, apps, job)


def test_a_guaranteed_pod_keeps_its_request(node):
    node.need_cpus(2)
    job = node.pod("ml", "train", qos="Guaranteed").container()
    job.set_request(0.6)
    agent, apps = stall_three_services(node, job)
    plan = plan_of(start_explain(node, agent, "web1", "--json"))
    note(f"the plan: {plan}")
    equal("whose requests change", set(plan), {app.pod.name for app in apps})
    at_most("the requests together", 0.6 + sum(plan.values()), len(node.cpus))
    for app in apps:
        app.set_request(plan[app.pod.name])
    check_relief(node, apps, job)
