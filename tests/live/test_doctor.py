"""stallsplit doctor: a line a requirement, in the words with which serve fails."""
import json
import os
import platform

from harness import contains, equal

NAMES = ["kernel", "btf", "privileges", "lockdown", "cgroups", "throttle_source", "pod_names",
         "steal", "sched_ext", "seccomp", "perf_events"]
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def doctor(node, *flags, under=()):
    """Checks that both forms and the exit status agree, and returns (status, line) by name."""
    text = node.run([*under, *node.command("doctor", *flags)])
    result = node.run([*under, *node.command("doctor", "--json", *flags)])
    report = json.loads(result.stdout)
    lines = {}
    for item in report["requirements"]:
        equal(f"whether {item} has a remedy", bool(item["remedy"]), item["status"] != "ok")
        lines[item["name"]] = (item["status"],
                               ": ".join(filter(None, (item["detail"], item["remedy"]))))
    equal("the requirements", list(lines), NAMES)
    equal("the text", [line.split(None, 2) for line in text.stdout.splitlines()],
          [[status, name, line] for name, (status, line) in lines.items()])
    can_run = all(status != "failed" for status, _ in lines.values())
    equal("can_run and the exit statuses", (report["can_run"], text.status, result.status),
          (can_run, int(not can_run), int(not can_run)))
    return lines


def check_fails_as_serve(node, name, *flags, under=()):
    lines = doctor(node, *flags, under=under)
    serve = node.run([*under, *node.command("serve", "--listen", "127.0.0.1:0", *flags)])
    equal(f"the status of {name}, and serve's", (lines[name][0], serve.status), ("failed", 1))
    contains("serve's message", serve.stderr, lines[name][1] + "\n")
    return lines


def test_agrees_with_the_agent(node):
    pod = node.pod("shop", "cart")
    pod.container("app")
    pod.container("proxy")
    (node.links / "stray.log").symlink_to("/dev/null")
    lines = doctor(node)
    agent = node.agent()
    agent.fresh()
    snapshot = agent.snapshot()
    equal("what failed or went unchecked",
          [name for name in NAMES if lines[name][0] not in ("ok", "warning")], [])
    contains("the kernel", lines["kernel"][1], platform.release())
    contains("the cgroups", lines["cgroups"][1], f"cgroup v{node.hierarchy.version}")
    equal("the throttle source", lines["throttle_source"][1].split(",")[0],
          snapshot["throttle_source"])
    equal("the pod names", lines["pod_names"], ("ok", f"{node.links} names 2 containers"))
    equal("steal", lines["steal"][0], "ok" if snapshot["has_stolen"] else "warning")


def test_no_lockdown_where_programs_may_read(node):
    """The pelt source needs what lockdown=confidentiality forbids."""
    lines = doctor(node, "--throttle-source=pelt")
    equal("whether lockdown is ok", lines["lockdown"][0] == "ok",
          lines["throttle_source"][0] != "failed")


def test_without_privilege(node):
    os.chmod(node.links, 0)
    lines = check_fails_as_serve(node, "privileges", under=UNPRIVILEGED)
    for name, status in (("kernel", "ok"), ("btf", "ok"), ("cgroups", "ok"), ("sched_ext", "ok"),
                         ("throttle_source", "unchecked"), ("steal", "unchecked"),
                         ("pod_names", "unchecked")):
        equal(name, lines[name][0], status)


def test_perf_events_matter_only_where_a_kprobe_is_needed(node):
    """The setting is made up, in a mount namespace of the command's own."""
    (node.folder / "paranoid").write_text("3\n")
    script = 'mount --bind "$0" /proc/sys/kernel/perf_event_paranoid && exec "$@"'
    under = ["unshare", "--mount", "sh", "-c", script, str(node.folder / "paranoid"), *UNPRIVILEGED]
    equal("perf_events", doctor(node, under=under)["perf_events"][0], "unchecked")


def test_links_that_only_a_capability_opens(node):
    node.pod("shop", "cart").container()
    os.chown(node.links, 65534, 65534)
    os.chmod(node.links, 0o700)
    status, line = doctor(node)["pod_names"]
    equal("the status", status, "warning")
    node.agent().process.await_output(line)


def test_fails_as_serve_does(node):
    text = node.folder / "text"
    text.write_text("no type information\n")
    check_fails_as_serve(node, "kernel", under=["setarch", "--uname-2.6"])
    check_fails_as_serve(node, "btf", "--btf", str(node.folder / "absent"))
    check_fails_as_serve(node, "btf", "--btf", str(text))
    lines = check_fails_as_serve(node, "cgroups", "--cgroup-root", f"{node.folder}/a: \n\x1b[2J")
    contains("the path", lines["cgroups"][1], "a: \\x0a\\x1b[2J")


def test_warnings(node):
    """Lockdown and sched_ext are made up, in a mount namespace of the command's own."""
    script = ('mount -t tmpfs none /sys/kernel && cd /sys/kernel && mkdir security sched_ext && '
              'echo "none integrity [confidentiality]" > security/lockdown && '
              'echo enabled > sched_ext/state && exec "$@"')
    lines = doctor(node, "--cgroup-root", str(node.top.directory()),
                   under=["unshare", "--mount", "sh", "-c", script, "sh"])
    for name, status, part in (("btf", "failed", "CONFIG_DEBUG_INFO_BTF"),
                               ("lockdown", "warning", "lockdown=integrity"),
                               ("sched_ext", "warning", "left out"),
                               ("cgroups", "warning", "only some"),
                               ("pod_names", "warning", "by UID")):
        equal(name, lines[name][0], status)
        contains(name, lines[name][1], part)


# A filter that answers bpf(2) with EPERM, as an older runtime's profile does.
REFUSE_BPF = """
import ctypes, os, platform, struct, sys
number = {"x86_64": 321, "aarch64": 280}[platform.machine()]
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x50001), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
assert ctypes.CDLL(None).prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(code))) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""


def test_a_seccomp_profile_without_bpf(node):
    lines = check_fails_as_serve(node, "seccomp", under=["python3", "-c", REFUSE_BPF])
    contains("the remedy", lines["seccomp"][1], "containerd 1.6.9")
