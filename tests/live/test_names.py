"""Which series a cgroup's time lands in, through its whole life."""
import os
import time

from harness import Agent, Skip, at_least, at_most, contains, equal, near, note, wait_for
from harness.footprint import NO_THREAD_CACHES, Footprint, history_mib


def on_cpu(page, labels):
    return page.total("running_seconds_total", labels) + page.total("stolen_seconds_total", labels)


def work(cgroup, seconds=0.03):
    """Runs a spinner to its end, and returns all the CPU time that the kernel has charged."""
    cgroup.start("spin", seconds=seconds).wait()
    return cgroup.usage()


def expect_time(agent, labels, seconds):
    wait_for(f"{seconds:.3f} s under {labels}",
             lambda: on_cpu(agent.scrape(), labels) >= seconds - 0.01)
    # A process's start, before it joins the cgroup, may be charged to either side.
    near(f"running under {ascii(labels)}",
         agent.fresh().value("running_seconds_total", labels), seconds, 0.01)


def await_gauge(agent, name, labels, want):
    wait_for(f"{name} to be {want} for {labels}",
             lambda: [value for _, value in agent.scrape().select(name, labels)] == want)


def by_uid(container):
    return {"namespace": "", "pod": container.pod.uid, "container": container.id[:12], "cgroup": ""}


def test_every_kind_of_workload(node):
    early = node.pod("shop", "early", "Guaranteed", "cgroupfs").container()
    agent = node.agent()
    crio = node.pod("shop", "crio", "BestEffort", "crio").container()
    long_named = node.pod("shop", "p" * 220).container()
    docker = node.top.child(f"system.slice/docker-{os.urandom(32).hex()}.scope")
    unit = node.unit("udevd.service")
    plain = node.top.child("podruntime/kubelet")
    cases = [(early, early, "pod", "Guaranteed"),
             (crio, crio.child("container"), "pod", "BestEffort"),
             (long_named, long_named, "pod", "Burstable"),
             (docker, docker.child("init.scope"), "container", ""),
             (unit, unit.child("udev"), "unit", ""), (plain, plain, "cgroup", "")]
    for workload, inner, kind, qos in cases:
        expect_time(agent, workload.labels, work(inner))
        agent.scrape().value("workload_info", workload.labels, kind=kind, qos_class=qos,
                             uid=workload.pod.uid if kind == "pod" else "")


def test_restart_resize_and_deletion(node):
    agent = node.agent("--linger", "1.5")
    pod = node.pod("shop", "cart")
    first = pod.container()
    used = work(first)
    first.remove()
    app = pod.container()
    used += work(app)
    expect_time(agent, app.labels, used)

    await_gauge(agent, "limit_cores", app.labels, [])
    for cgroup, cores, tightest in [(pod, 1.5, 1.5), (app, 0.25, 0.25), (app, 0.5, 0.5),
                                    (app, None, 1.5)]:
        cgroup.set_limit(cores)
        await_gauge(agent, "limit_cores", app.labels, [tightest])
    app.set_weight(250)
    await_gauge(agent, "cpu_weight", app.labels, [250])

    removed = time.monotonic()
    pod.remove()
    page = agent.fresh()
    for gauge in ("workload_info", "limit_cores", "cpu_weight"):
        equal(f"{gauge} after deletion", page.select(gauge, app.labels), [])
    near("the lingering counter", page.value("running_seconds_total", app.labels), used, 0.01)
    wait_for("the series to go", lambda: ',pod="cart"' not in agent.scrape().text)
    at_least("seconds of lingering", time.monotonic() - removed, 1.45)


def test_late_links_and_brief_lives(node):
    agent = node.agent()
    prompt = node.pod("shop", "prompt").container(link=False)
    tardy = node.pod("shop", "tardy").container(link=False)
    used = {container: work(container) for container in (prompt, tardy)}

    job = node.pod("batch", "job").container()
    unlinked = prompt.pod.container("_sandbox")
    for container, whole in [(job, job.pod), (unlinked, unlinked)]:
        used[container] = work(container, 0.05)
        whole.remove()

    equal("series that should be held back", agent.fresh().select(
        "running_seconds_total", pod=prompt.pod.uid), [])
    prompt.link()
    for container in (prompt, job, unlinked):
        expect_time(agent, container.labels, used[container])
    expect_time(agent, by_uid(tardy), used[tardy])

    tardy.link()
    await_gauge(agent, "workload_info", tardy.labels, [1])
    expect_time(agent, tardy.labels, work(tardy) - used[tardy])
    expect_time(agent, by_uid(tardy), used[tardy])


def test_without_a_links_folder(node):
    node.links.rmdir()
    agent = node.agent()
    app = node.pod("shop", "cart").container(link=False)
    expect_time(agent, by_uid(app), work(app))
    equal("complaints about it", str(node.links) in agent.process.stderr, False)
    node.links.mkdir()
    app.link()
    await_gauge(agent, "workload_info", app.labels, [1])


def test_hostile_names(node):
    agent = node.agent()
    names = {b'a"},b="\\': 'a"},b="\\', b"\x1b[2J\r": r"\x1b[2J\x0d", b"\xff": r"\xff",
             b"\xfe": r"\xfe", rb"\xff": r"\x5cxff", "żółw".encode(): "żółw"}
    for name, label in names.items():
        expect_time(agent, {"cgroup": f"{node.top.path}/{label}"},
                    work(node.top.child(os.fsdecode(name))))
    contains("the snapshot", ascii(agent.snapshot()), ascii(rf"{node.top.path}/\x5cxff"))


def test_a_path_used_twice_is_one_series(node):
    agent = node.agent()
    used = 0
    for _ in range(3):
        unit = node.unit("cron.service")
        used += work(unit)
        unit.remove()
    expect_time(agent, unit.labels, used)


def test_beyond_the_cap(node):
    units = [node.unit(f"{name}.service") for name in "ab"]
    agent = node.agent("--max-workloads", "2", "--cgroup-root", str(node.top.directory()))
    before = agent.fresh()
    extra = node.unit("c.service")
    used = work(extra, 0.2)
    page = agent.fresh()
    equal("series", len(page.select("running_seconds_total")), len(units) + 1)
    # It may still be named as a culprit.
    equal("series of the third unit", ',cgroup="/system.slice/c.service"' in page.text, False)
    other = {"cgroup": "_other"}
    at_least("time under _other", on_cpu(page, other) - on_cpu(before, other), used - 0.01)
    at_least("losses", page.value("lost_events_total", reason="max_workloads"), 1)


def test_private_cgroup_namespace(node):
    """As in a pod: namespaces of its own, and the host's tree under another path."""
    host = node.folder / "host"
    host.mkdir()
    script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
    agent = Agent(node.spawn([
        "unshare", "--cgroup", "--mount", "sh", "-c", script, "sh", str(node.root.directory()),
        str(host), *node.command("serve", "--listen", "127.0.0.1:0", "--cgroup-root", str(host))]))
    app = node.pod("shop", "cart").container()
    app.set_limit(1.5)
    expect_time(agent, app.labels, work(app))
    await_gauge(agent, "limit_cores", app.labels, [1.5])


def expect_refusal(node, root, cause):
    result = node.run(node.command("serve", "--listen", "127.0.0.1:0", "--cgroup-root", str(root)))
    equal("exit status", result.status, 1)
    equal("lines", result.stderr.count("\n"), 1)
    contains("the message", result.stderr, cause)
    contains("the message", result.stderr, "--cgroup-root")


def test_wrong_cgroup_root(node):
    expect_refusal(node, node.folder / "absent", "No such file")
    expect_refusal(node, node.links, "not a cgroup filesystem")


def test_no_cpu_controller(node):
    cpuset = node.hierarchy.mounts.get("cpuset")
    if cpuset in (None, node.hierarchy.mounts["cpu"]):
        raise Skip("needs a hierarchy without the cpu controller")
    expect_refusal(node, cpuset, "no cpu controller")


def test_churn_leaves_nothing(node):
    agent = node.agent("--linger", "0", environment=NO_THREAD_CACHES)
    descriptors = agent.fresh().value("process_open_fds")
    heap = Footprint.of(agent.process.pid).anonymous
    pods = [node.pod("batch", f"job-{number}") for number in range(1500)]
    for pod in pods:
        pod.container()
    await_gauge(agent, "workload_info", {"namespace": "batch"}, [1] * len(pods))
    for pod in pods:
        pod.remove()
    for link in node.links.iterdir():
        link.unlink()
    # The namespace's own counter stays for an hour, by design.
    wait_for("the series to go", lambda: 'namespace="batch",pod=' not in agent.scrape().text)
    # The scrape before this one may not have been closed yet.
    at_most("descriptors", agent.fresh().value("process_open_fds"), descriptors + 1)

    def memory_is_back():
        anonymous, history = Footprint.of(agent.process.pid).anonymous, history_mib(agent, 0.25)
        note(f"{anonymous:.2f} MiB, from {heap:.2f}, with {history:.2f} of history")
        # Amid freed memory, one of SQLite's pages with its header pins up to three of the kernel's.
        return anonymous < heap + 0.5 + 3 * history

    wait_for("the memory to be given back", memory_is_back, seconds=30, every=0.2)
