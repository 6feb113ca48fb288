"""`pack` against a real Prometheus that holds simulated clusters. Nodes have 10 shared CPUs."""
import json

from harness import LEEWAY, contains, equal, near
from harness.prometheus import Prometheus
from harness.simulated import GIB, Cluster, pack, prometheus_with, victoria_holding

GPU = "nvidia_com_gpu"
DEDICATED = ("team", "ml", "NoSchedule")


class Plan:
    def __init__(self, url, cluster, *options):
        done = pack(url, "--json", f'--selector=cluster="{cluster.name}"', *options)
        equal(f"the outcome for {cluster.name}", (done.returncode, done.stderr), (0, ""))
        self.whole = json.loads(done.stdout)
        self.emptied = {node["node"]: node for node in self.whole["emptied"]}
        self.remaining = {node["node"]: node for node in self.whole["remaining"]}
        self.nodes = {**self.emptied, **self.remaining}
        self.moves = {move["pod"]: move for node in self.emptied.values() for move in node["moves"]}
        self.places = {pod: move["to"] for pod, move in self.moves.items()}

    def reasons(self, field):
        return {name: node[field] for name, node in self.remaining.items() if node[field]}


def even_cluster(name, pod_cores, state=True):
    cluster = Cluster(name, state)
    for node in "abcd":
        cluster.node(node)
        for number in range(3):
            cluster.pod(node, f"{node}{number}", pod_cores, requests={"cpu": 0.5})
    return cluster


def test_quiet_nodes_pack_and_full_ones_do_not():
    quiet, full = even_cluster("quiet", 0.5), even_cluster("full", 2.2)
    bare, twice = even_cluster("bare", 0.5, state=False), even_cluster("twice", 0.5)
    twice.series += [(name, {**labels, "replica": "2"}, *rest)
                     for name, labels, *rest in twice.series]
    by_instance = even_cluster("by-instance", 0.5, state=False)
    for _, labels, *_ in by_instance.series:
        labels.pop("node", None)
    with prometheus_with([quiet, full, bare, twice, by_instance]) as url:
        for cluster in (quiet, bare, twice, by_instance):
            plan = Plan(url, cluster)
            equal("the emptied", list(plan.emptied), ["a", "b", "c"])
            equal("the moves", plan.places, {f"{a}{n}": "d" for a in "abc" for n in range(3)})
            near("the load before", plan.remaining["d"]["load"], 0.15, 1e-6)
            near("the load after", plan.remaining["d"]["load_after"], 0.6, 1e-6)
            equal("taints unknown", "taints" in plan.whole["not_considered"], not cluster.state)
        equal("the emptied at 30%", len(Plan(url, quiet, "--target=0.3").emptied), 2)
        equal("a full cluster", Plan(url, full).reasons("stays_because"),
              dict.fromkeys("abcd", "no_room"))
        text = pack(url, '--selector=cluster="quiet"').stdout
    for part in ("3 of 4 nodes could be emptied", "Empty a, now at 15%:\n",
                 "  shop/a0   0.50 cores  to d\n",
                 "d            10   15%    60%    60%       9  takes",
                 "affinities", "disruption budgets", "nothing was changed"):
        contains("the text", text, part)


def test_what_counts_as_demand():
    cluster = Cluster("demand")
    cluster.node("big", 100, daemons=50)
    for node in ("states", "young", "left", "arrived", "rollout", "jobs"):
        cluster.node(node)
    cluster.pod("states", "mixed", 0.5, stolen=0.1, neighbor=0.2, system=0.05, throttled=3,
                wakeup=0.3, **{"self": 4})
    cluster.workload("states", {"pod": "uid-nameless", "container": "0123456789ab"}, 0.3)
    cluster.pod("states", "nameless", None)
    cluster.pod("young", "young", 2, span=(0.5, 1))
    cluster.pod("left", "db-0", 1, span=(0, 0.5), phase=None)
    cluster.pod("arrived", "db-0", 1, span=(0.5, 1))
    cluster.pod("rollout", "old", 1, span=(0, 0.5), phase=None)
    cluster.pod("rollout", "new", 1, span=(0.5, 1))
    cluster.pod("jobs", "done", 2, span=(0.25, 0.75), phase="Succeeded")
    cluster.node("unseen-jobs", busy=1.5, daemons=0.5)
    cluster.node("daemons", daemons=1)
    cluster.pod("daemons", "logs", 0.5, owner="DaemonSet")
    cluster.pod("daemons", "proxy", 0.5, owner="Node")
    cluster.pod("daemons", "bare\x7f", 0.25, owner="")
    cluster.node("pools", 4, daemons=1.5, busy=1, cordoned=True)
    cluster.pool("pools", "reserved", 2, busy=1.5)
    cluster.pool("pools", "exclusive", 4, busy=4)
    cluster.pod("pools", "shares", 1)
    cluster.pod("pools", "pinned", 4, pool="exclusive")
    with prometheus_with([cluster]) as url:
        plan = Plan(url, cluster)
    equal("the pods that move", sorted(plan.moves),
          ["bare\\x7f", "db-0", "mixed", "nameless", "new", "young"])
    near("a pod in every state", plan.moves["mixed"]["demand_cores"], 0.85, 1e-6)
    near("a pod known by UID", plan.moves["nameless"]["demand_cores"], 0.3, 1e-6)
    # A series of 10 samples has ends that are uncertain by an interval.
    for pod, cores in (("young", 2), ("db-0", 1), ("new", 1)):
        near(f"the demand of {pod}", plan.moves[pod]["demand_cores"] / cores, 1.06, 0.06)
    for node, cores in (("left", 0), ("rollout", 0), ("jobs", 1), ("unseen-jobs", 1)):
        near(f"short-lived pods on {node}", plan.nodes[node]["short_lived_cores"], cores, 0.01)
    equal("where the jobs go", plan.emptied["jobs"]["short_lived_to"], "big")
    near("daemons and their pods", plan.emptied["daemons"]["load"], 0.225, 1e-6)
    equal("left in place", sorted(pod["pod"] for pod in plan.emptied["daemons"]["left_in_place"]),
          ["logs", "proxy"])
    equal("a bare pod's controller", plan.moves["bare\\x7f"]["has_controller"], False)
    near("the shared pool alone", plan.remaining["pools"]["load"], 0.25, 1e-6)
    equal("why it stays", plan.remaining["pools"]["stays_because"], "exclusive_cpus")
    near("what arrives", plan.remaining["big"]["load_after"] * 100,
         50 + 2 + sum(move["demand_cores"] for move in plan.moves.values()), 0.01)


def test_both_servers_agree_on_series_that_did_not_last():
    cluster = Cluster("brief", steps=120)
    cluster.node("big", 100, daemons=50)
    cluster.pod("big", "resident", 1)
    cluster.node("jobs")
    for number in range(6):
        cluster.pod("jobs", f"job-{number}", 2.5, span=(number / 6, (number + 1) / 6 - 0.01),
                    phase="Succeeded")
    cluster.node("new", span=(5 / 6, 1))
    with prometheus_with([cluster]) as url, prometheus_with([cluster], victoria_holding) as other:
        for plan in (Plan(url, cluster), Plan(other, cluster)):
            near("six jobs in turn", plan.nodes["jobs"]["load"], 0.25 * 19 / 20, 0.02)
            near("the new node's coverage", plan.nodes["new"]["coverage"], 1 / 6, 0.02)
            equal("why it stays", plan.remaining["new"]["stays_because"], "partial_data")


def test_a_peak_before_a_rollout_counts():
    cluster = Cluster("rollout", steps=120)
    cluster.node("host")
    cluster.node("source", cordoned=True)
    cluster.pod("host", "resident", [6 if 20 <= n < 40 else 1 for n in range(120)])
    cluster.workload("source", {"namespace": "shop", "pod": "old", "container": "app"}, 2, (0, 0.8))
    cluster.pod("source", "new", 2, span=(0.8, 1))
    with prometheus_with([cluster]) as url:
        near("the peak", Plan(url, cluster).remaining["host"]["peak_after"], 0.8, 0.01)


def test_peaks_add_up_only_at_the_same_time():
    def peaking(name, start):
        cluster = Cluster(name, steps=120)
        cluster.node("host")
        cluster.node("source", cordoned=True)
        cluster.pod("host", "resident", [5 if 20 <= n < 40 else 1 for n in range(120)])
        cluster.pod("source", "guest", [4 if start <= n < start + 20 else 0.5 for n in range(120)])
        return cluster

    together, apart = peaking("together", 25), peaking("apart", 80)
    for holding in ((), (victoria_holding,)):
        with prometheus_with([together, apart], *holding) as url:
            for cluster, peak in ((together, 0.9), (apart, 0.55)):
                host = Plan(url, cluster).remaining["host"]
                near("the mean", host["load_after"], (1 + 4 / 6 + 0.5 + 3.5 / 6) / 10, 0.01)
                near(f"the peak, {cluster.name}", host["peak_after"], peak, 0.01)
                equal("its mark", host["peak_over_target"], peak > 0.7)
            contains("the text", pack(url, '--selector=cluster="together"').stdout, "90%!")


def test_nodes_that_take_no_pods():
    cluster = Cluster("closed")
    cluster.node("source")
    cluster.pod("source", "app", 1)
    closed = {"no_data": {"span": None}, "partial_data": {"span": (0.5, 1)},
              "contention_unknown": {"pressure": None}, "cordoned": {"cordoned": True},
              "not_ready": {"ready": False}, "contended": {"pressure": 0.4}}
    for name, settings in closed.items():
        cluster.node(name, **settings)
        cluster.pod(name, f"new-{name}", None, phase="Pending")
    cluster.node("agent-died", span=(0, 0.9))
    cluster.node("lately")
    cluster.pod("lately", "new", None)
    cluster.gauge("stallsplit_node_pressure_ratio",
                  {"node": "lately", "cpu_pool": "shared", "window": "300s"}, 0.5)
    cluster.node("unknown_pod")
    cluster.pod("unknown_pod", "stranger", 0.1, phase=None)
    cluster.node("master", taint=("node-role.kubernetes.io/control-plane", "", "NoSchedule"))
    cluster.pool("deleted", "shared", 10, span=(0, 0.5))
    with prometheus_with([cluster]) as url:
        plan = Plan(url, cluster)
        lenient = Plan(url, cluster, "--threshold=0.45")
    equal("the emptied", plan.emptied, {})
    equal("the closed", plan.reasons("closed_because"), {
        **{name: name for name in closed}, "agent-died": "no_data", "lately": "contended",
        "unknown_pod": "unknown_pod"})
    equal("the load without data", plan.remaining["no_data"]["load"], None)
    equal("why they stay", [plan.remaining[name]["stays_because"] for name in ("master", "lately")],
          ["control_plane", "unmeasured_pod"])
    equal("with a higher threshold", lenient.places, {"app": "contended"})


def test_taints_and_requests():
    cases = []

    def case(fits, host, **pod):
        cluster = Cluster(f"case-{len(cases)}")
        cluster.node("source", cordoned=True)
        cluster.node("host", **host)
        cluster.pod("source", "app", 0.1, **pod)
        cluster.pod("host", "resident", 1, owner="DaemonSet", requests={"memory": 4 * GIB})
        cluster.pod("host", "done", None, phase="Succeeded", requests={"memory": 4 * GIB})
        cases.append((cluster, fits))
        return cluster

    case(False, {"taint": DEDICATED})
    case(True, {"taint": ("team", "ml", "PreferNoSchedule")})
    case(True, {"taint": DEDICATED}, toleration={"key": "team", "value": "ml"})
    case(False, {"taint": DEDICATED}, toleration={"key": "team", "value": "web"})
    case(True, {"taint": DEDICATED}, toleration={"operator": "Exists"})
    case(False, {"taint": DEDICATED}, toleration={"operator": "Exists", "effect": "NoExecute"})
    case(False, {"taint": ("team", "", "NoExecute")},
         toleration={"key": "team", "operator": "Exists", "toleration_seconds": "300"})
    case(True, {}, requests={"memory": 4 * GIB, "cpu": 10})
    case(False, {}, requests={"memory": 4 * GIB + 1})
    case(False, {}, requests={"cpu": 10.001})
    case(False, {}, requests={GPU: 1})
    case(True, {GPU: 1}, requests={GPU: 1})
    case(False, {"pods": 1})
    app = {"namespace": "shop", "pod": "app"}
    for fits, gibibytes, policy in ((True, 4, ""), (False, 5, ""), (True, 1, "Always"),
                                    (False, 2, "Always")):
        cluster = case(fits, {}, requests={"memory": 3 * GIB})
        cluster.fact("pod_init_container_info", container="init", restart_policy=policy, **app)
        cluster.fact("pod_init_container_resource_requests", gibibytes * GIB, container="init",
                     resource="memory", **app)
    case(False, {}, requests={"memory": 4 * GIB}).fact("pod_overhead_memory_bytes", 1, **app)
    case(False, {}, owner="").fact("pod_owner", owner_kind="DaemonSet", **app)
    with prometheus_with(cluster for cluster, _ in cases) as url:
        for cluster, fits in cases:
            equal(cluster.name, Plan(url, cluster).places, {"app": "host"} if fits else {})


def test_reads_the_real_agent(node):
    """A pod that would use a whole CPU but for its quota demands only what it gets."""
    prometheus = Prometheus(node, node.agent())
    app = node.pod("shop", "cart").container("app")
    app.start("spin")
    app.set_limit(0.2)
    with node.watching():
        prometheus.rates(app, 6)
        done = pack(f"http://127.0.0.1:{prometheus.port}", "--window=5s", "--json")
    equal("the outcome", (done.returncode, done.stderr), (0, ""))
    (here,) = json.loads(done.stdout)["remaining"]
    equal("what keeps the only node", here["stays_because"], "no_room")
    near("the pod's demand",
         here["demand_cores"] - here["system_cores"] - here["short_lived_cores"], 0.2, LEEWAY)
