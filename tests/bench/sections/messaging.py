"""perf's messaging benchmark: 40 threads in each of 10 pods, on all CPUs"""
import time

from harness import Failure

from ..loads import limited_containers
from ..scenes import MANY_THREADS
from ..turns import Scene, print_result, take_turns

PODS = 10


class Messaging(Scene):
    target = MANY_THREADS
    operation = "loop"

    def __init__(self, node):
        self.node = node
        self.containers = limited_containers(node, PODS)
        self.loop_seconds = self._time_loops(20)

    def _time_loops(self, loops):
        began = time.monotonic()
        processes = [self.node.workload(
            ["exec", *(f"--join={path}" for path in container.entrances()), "--", "taskset", "-c",
             ",".join(map(str, self.node.cpus)), "perf", "bench", "sched", "messaging", "--thread",
             "--pipe", "--group=1", f"--nr_loops={loops}"]) for container in self.containers]
        for process in processes:
            if process.wait(60):
                raise Failure(f"perf failed: {process.stderr}")
        return (time.monotonic() - began) / loops

    def play(self, seconds):
        return self._time_loops(max(20, round(seconds / self.loop_seconds)))


def run(node, options):
    scene = Messaging(node)
    print_result(scene, *take_turns(node, options, scene))
