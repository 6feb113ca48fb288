"""Real-time and deadline threads, which no CFS quota binds."""
import ctypes
import os
import platform
import signal
import struct
import time

from harness import LEEWAY, TOLERANCE, Skip, at_least, equal, near, wait_for
from scenarios import check_only_throttled, check_spinners, container, starve

SCHED_DEADLINE = 6
SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}


def set_class(process, policy):
    os.sched_setscheduler(process.pid, policy, os.sched_param(int(policy == os.SCHED_FIFO)))


def set_deadline(process, runtime, period):
    attributes = struct.pack("IIQiIQQQ", 48, SCHED_DEADLINE, 0, 0, 0,
                             *(round(seconds * 1e9) for seconds in (runtime, period, period)))
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.syscall(SCHED_SETATTR[platform.machine()], process.pid, attributes, 0):
        raise Skip(f"the kernel admits no deadline thread: {os.strerror(ctypes.get_errno())}")


def check_ignores_quota(node, agent, app):
    app.set_limit(0.05)
    window = node.measure(agent, 2, [app])
    at_least("the kernel's usage", window.usage(app), 0.15)
    near("running", window.of(app).running, window.usage(app))
    equal("throttled", window.of(app).throttled, 0)


def test_real_time_ignores_the_quota(node):
    agent = node.agent()
    app = container(node, "audio")
    app.allow_realtime()
    app.start("burst", work=0.006, period=0.02, fifo=1)
    check_ignores_quota(node, agent, app)


def test_deadline_ignores_the_quota(node):
    agent = node.agent()
    app = container(node, "control")
    process = app.start("burst", work=0.006, period=0.02)
    os.sched_setaffinity(process.pid, range(os.cpu_count()))
    set_deadline(process, 0.012, 0.02)
    check_ignores_quota(node, agent, app)


def test_real_time_victim_in_a_throttled_cgroup(node):
    """The cgroup's throttle clock runs all the time, but only for its ordinary thread."""
    agent = node.agent()
    app, hog = container(node, "mixed"), container(node, "hog")
    app.allow_realtime(0.4)
    hog.allow_realtime(0.5)
    app.start("spin")
    victim = app.start("burst", work=0.005, period=0.0175, fifo=1)
    hog.start("burst", work=0.01, period=0.025, fifo=2)
    starve_ordinary_threads(app)
    window = node.measure(agent, 2, [app], [victim])
    times = window.of(app)
    at_least("the victim's run_delay", window.run_delay(victim), 0.1)
    near("contention, against the victim's run_delay", times.contention, window.run_delay(victim),
         2 * TOLERANCE)
    near("throttled", times.throttled, 1)


def starve_ordinary_threads(cgroup):
    cgroup.set_limit(0.001, period=1)
    time.sleep(0.1)


def test_change_of_class_and_back(node):
    def be_real_time_for_a_while():
        set_class(process, os.SCHED_FIFO)
        time.sleep(0.5)
        set_class(process, os.SCHED_OTHER)

    agent = node.agent()
    app = container(node, "changeable")
    app.allow_realtime()
    process = app.start("spin")
    starve(app)
    window = node.measure(agent, 2, [app], midway=be_real_time_for_a_while)
    times = check_spinners(window, app)
    at_least("on the CPU", times.on_cpu, 0.2)
    near("throttled and stolen", times.throttled + times.stolen, 1 - window.usage(app), LEEWAY)


def test_change_of_class_within_a_wait(node):
    """A throttled thread becomes real-time, and from then on waits only for a higher priority.

    The kernel does not say when, so that one wait stays throttled throughout and is counted as
    lost. Its length, and everything after it, must be right.
    """
    def wait_behind_the_hog():
        spinner = hog.start("spin", fifo=2)
        used = app.usage()
        set_class(process, os.SCHED_FIFO)
        time.sleep(0.5)
        spinner.send(signal.SIGKILL)
        wait_for("its turn", lambda: app.usage() > used + 0.01, every=0.005)
        set_class(process, os.SCHED_OTHER)

    node.need_cpus(2)
    agent = node.agent()
    app, hog = container(node, "changeable"), container(node, "hog")
    app.allow_realtime(0.2)
    hog.allow_realtime(0.7)
    process = app.start("spin")
    starve(app)
    window = node.measure(agent, 2, [app], midway=wait_behind_the_hog)
    check_spinners(window, app)
    equal("losses to class_change",
          window.last.page.value("lost_events_total", reason="class_change"), 1)
    check_only_throttled(check_spinners(node.measure(agent, 2, [app]), app), 1)
