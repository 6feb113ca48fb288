"""Pools, as cpusets change."""
import os
import subprocess

from harness import BINARY, LEEWAY, TOLERANCE, at_least, contains, equal, near, wait_for
from scenarios import container, start_culprit


def await_pools(agent, reserved=0, exclusive=0):
    """Two seconds are too few for anything but a notice from the kernel."""
    want = {"shared": os.cpu_count() - reserved - exclusive, "reserved": reserved,
            "exclusive": exclusive}
    wait_for(f"the pools {want}", lambda: want == {
        labels["cpu_pool"]: cpus for labels, cpus in agent.scrape().select("node_cpus")}, 2)


def pool_of(agent, cgroup):
    (labels, _), = agent.fresh().select("workload_info", cgroup.labels)
    return labels["cpu_pool"]


def pinned(node, name, cpus):
    app = container(node, name)
    app.set_cpus(cpus)
    return app


def test_pools_follow_cpusets(node):
    node.need_cpus(2)
    rest = [cpu for cpu in range(os.cpu_count()) if cpu != node.cpu]
    agent = node.agent()
    owner, web, api = (container(node, name) for name in ("owner", "web", "api"))
    owner.pod.container("_sandbox")
    await_pools(agent)

    owner.set_cpus([node.cpu])
    web.set_cpus(rest)
    equal("beside a pod that may run anywhere", pool_of(agent, owner), "shared")
    api.pod.set_cpus(rest)
    await_pools(agent, exclusive=1)
    equal("the pools", [pool_of(agent, app) for app in (owner, web, api)],
          ["exclusive", "shared", "shared"])
    await_pools(node.agent(), exclusive=1)

    owner.remove()
    await_pools(agent, reserved=1)
    api.pod.set_cpus([*rest, node.cpu])
    await_pools(agent, exclusive=0)
    api.pod.remove()
    await_pools(agent, exclusive=len(rest))


def test_time_on_reserved_cpus(node):
    node.need_cpus(2)
    agent = node.agent("--reserved-cpus", f" 8191 , {node.cpu},8189-8190 ")
    contains("the warning", agent.process.stderr, "offline or absent on this node (8189-8191)")
    inside, culprit = pinned(node, "inside", [node.cpu]), start_culprit(node)
    outside = container(node, "outside")
    inside.start("spin")
    outside.start("burst", cpus=[node.home_cpu], work=0.002, period=0.02)
    await_pools(agent, reserved=1)
    equal("its pool", pool_of(agent, inside), "reserved")
    window = node.measure(agent, 2, [inside, culprit, outside])
    for app in (inside, culprit):
        near("time on reserved CPUs", window.rate("reserved_running_seconds_total", app.labels),
             window.usage(app))
    equal("that of a pod elsewhere",
          window.last.page.value("reserved_running_seconds_total", outside.labels)
          - window.first.page.value("reserved_running_seconds_total", outside.labels), 0)
    for name in ("capacity", "busy", "contended"):
        near(name, window.rate(f"node_{name}_seconds_total", cpu_pool="reserved"), 1)


def test_three_pools_side_by_side(node):
    node.need_cpus(4)
    own, shared = node.cpus[1], node.cpus[2:]
    agent = node.agent()
    owner = pinned(node, "owner", [own])
    owner.start("spin", cpus=[own], threads=2)
    sharers = [pinned(node, name, shared) for name in ("web", "api")]
    for app in sharers:
        app.start("spin")
    reserved = os.cpu_count() - 1 - len(shared)
    await_pools(agent, reserved=reserved, exclusive=1)
    with node.background_load():
        window = node.measure(agent, 2, [owner, *sharers])
    for pool, cpus in (("reserved", reserved), ("exclusive", 1), ("shared", len(shared))):
        near(f"{pool} capacity", window.rate("node_capacity_seconds_total", cpu_pool=pool), cpus,
             TOLERANCE * cpus)
    for pool, contended in (("exclusive", 0), ("shared", 1)):
        near(f"{pool} contended", window.rate("node_contended_seconds_total", cpu_pool=pool),
             contended, 2 * LEEWAY)
        at_least(f"{pool} busy", window.rate("node_busy_seconds_total", cpu_pool=pool),
                 1 - LEEWAY)


def test_a_malformed_list_is_refused_by_its_bad_part():
    for text, part in (("0, 3-1,4", "3-1"), ("0,1x", "1x"), ("0,,1", ""), ("2,9000", "9000")):
        result = subprocess.run([BINARY, "serve", "--reserved-cpus", text], capture_output=True,
                                text=True, timeout=10)
        equal("the status", result.returncode, 2)
        contains("the message", result.stderr, f"'{part}' is neither a CPU")
