"""a full recording: the hooks, the agent's process and its memory, under two loads"""
import contextlib
import time

from harness import BINARY, Failure
from harness.footprint import Footprint

from ..loads import Pulses
from ..report import Target, print_target, spread
from ..scenes import MANY_PODS, PingPong, Steady
from ..turns import Scene, print_result, take_turns
from .process import cpu_seconds


class Recorded(Scene):
    """Another scene, while `explain` watches one of its pods."""

    target = Target(1, 1)

    def __init__(self, node, scene, name):
        self.node, self.scene, self.name = node, scene, name
        self.shares = []

    @contextlib.contextmanager
    def staged(self, agent):
        with self.scene.staged(agent):
            if not agent:
                yield
                return
            reader = self.node.spawn([BINARY, "explain", self.name, "-w1h", "--url", agent.url])
            time.sleep(0.3)
            began, used = time.monotonic(), cpu_seconds(agent.process.pid)
            yield
            self.shares.append((cpu_seconds(agent.process.pid) - used) / (time.monotonic() - began))
            if reader.status is not None:
                raise Failure(f"explain ended early: {reader.stderr}")
            reader.kill()

    def play(self, seconds):
        return self.scene.play(seconds)


def measure_memory(node):
    """Threads that come and go are the worst case: each has a name and figures of its own."""
    agent = node.agent()
    app = node.pod("crowd", "churn").container()
    app.start("threads", work=0.00001)
    app.start("burst", threads=2000, work=0.00001, period=0.2)
    agent.await_series(app)
    before = Footprint.of(agent.process.pid).anonymous
    node.spawn([BINARY, "explain", "crowd/churn", "-w1h", "--url", agent.url])
    peaks = []
    for _ in range(2):
        peak = 0
        for _ in range(100):
            time.sleep(0.1)
            peak = max(peak, Footprint.of(agent.process.pid).anonymous - before)
        peaks.append(peak)
    print(f"memory of the recording, among threads that come and go: {peaks[0]:.1f} MiB at most "
          f"in the first 10 s, and {peaks[1]:.1f} in the next")
    print_target("its growth", peaks[1] / peaks[0], 1.5)


def run(node, options):
    for title, make in (
            ("a ping-pong", lambda: PingPong(node)),
            ("110 napping pods", lambda: Steady(
                Pulses(node, 110, node.cpus, work=40e-6, period=0.004), MANY_PODS))):
        print(f"{title}:")
        scene = Recorded(node, make(), "bench/pod-0")
        print_result(scene, *take_turns(node, options, scene))
        print(f"the agent's process took {spread(scene.shares)} of a CPU meanwhile\n")
        node.top.child("kubepods.slice").remove()
    measure_memory(node)
