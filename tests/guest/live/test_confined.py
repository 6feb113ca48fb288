"""The agent with as little as a pod or a hardened node gives it."""
import os
from pathlib import Path

from harness import BINARY, Skip, contains, equal
from machine import SOURCE, agent_under, build_info, check_refusal, check_split, serve
from scenarios import container
from test_processes import check_named
from test_start import OWN_PID_NAMESPACE, check_contended_and_throttled, new_agent

LOCKDOWN = Path("/sys/kernel/security/lockdown")
CAPABILITIES = "-all,+bpf,+perfmon"
# By its path, or busybox's shell would take its own setpriv.
UNPRIVILEGED = ["/usr/bin/setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--nnp",
                f"--bounding-set={CAPABILITIES}", f"--inh-caps={CAPABILITIES}",
                f"--ambient-caps={CAPABILITIES}"]


def open_to_all(node):
    for folder in (node.folder, node.links.parent):
        folder.chmod(0o755)


def test_like_a_pod(node):
    """Two capabilities, namespaces of its own, and the host's cgroups read-only elsewhere."""
    host = node.folder / "host"
    host.mkdir()
    open_to_all(node)
    script = ('mount --bind "$1" "$2" && mount -o remount,bind,ro "$2" && '
              'mount -t tmpfs none /sys/fs/cgroup && shift 2 && exec "$@"')
    agent = agent_under(node, [
        "prlimit", "--memlock=65536:unlimited", "unshare", "--pid", "--cgroup", "--mount-proc",
        "--kill-child", "sh", "-c", script, "sh", str(node.root.directory()), str(host),
        *UNPRIVILEGED, "--pdeathsig=KILL"], "--cgroup-root", str(host))
    if SOURCE in ("self", "fentry"):
        equal("the throttle source", build_info(agent)["throttle_source"], SOURCE)
    check_split(node, agent)


def test_processes_are_named_without_the_hosts_pid_namespace(node):
    check_named(node, new_agent(node, OWN_PID_NAMESPACE))


def test_little_locked_memory(node):
    limit = ["prlimit", "--memlock=65536"]
    if os.uname().release.startswith("5.10."):
        check_refusal(node, [*limit, *UNPRIVILEGED, *serve(node)], "RLIMIT_MEMLOCK", "ulimit -l")
    else:
        limit += UNPRIVILEGED
    open_to_all(node)
    agent_under(node, limit).await_series(node.home)


def test_lockdown_refuses_what_cannot_work(node):
    contains("the lockdown mode", LOCKDOWN.read_text(), "[confidentiality]")
    for source in ("kprobe", "pelt"):
        check_refusal(node, serve(node, "--throttle-source", source), source, "lockdown")


def test_lockdown_hides_waiters_outside_the_pid_namespace(node):
    """The agent cannot tell a pod without threads from one whose threads are starved."""
    container(node, "silent")
    agent = new_agent(node, OWN_PID_NAMESPACE)
    equal("the gauge", agent.scrape().value("figures_incomplete"), 1)
    words = node.run([BINARY, "explain", "test/silent", "-w1", "--url", agent.url]).stdout
    contains("the answer", words, "The figures are incomplete")
    equal("talk of idling", "idle" in words, False)


def test_visible_waiters_are_found_under_lockdown(node):
    """The kernel holds up only the first fentry program on a function, so one comes earlier."""
    contains("the lockdown mode", LOCKDOWN.read_text(), "[confidentiality]")
    new_agent(node)
    check_contended_and_throttled(node, [])


def test_no_source_is_left(node):
    """Lockdown cannot be lifted again, so a guest runs this last."""
    if SOURCE != "kprobe":
        raise Skip("needs a kernel that has neither the self clock nor fentry")
    LOCKDOWN.write_text("confidentiality")
    check_refusal(node, serve(node), "no throttle source", "lockdown")
