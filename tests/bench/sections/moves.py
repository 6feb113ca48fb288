"""moving a process of 4,000 threads to another pod"""
import time
from statistics import median

from .. import bpf
from ..loads import Load, limited_containers
from ..report import print_table, spread
from ..tools import EMPTY, NOTHING, PEER, in_turn

THREADS = 4000
MOVES = 10
HOOK = "on_attach"
# Threads that yield get the CPU often enough to stop between turns, which spinners would not.
STATES = {"asleep": {"mode": "burst", "period": 10 ** 6}, "runnable": {"mode": "yield"}}


def move_seconds(process, containers):
    """There and back, in the cpu hierarchy alone. The median leaves out waits for RCU."""
    times = []
    for container in containers[::-1] * (MOVES // 2):
        began = time.monotonic()
        container.write("cgroup.procs", process.pid)
        times.append(time.monotonic() - began)
    return median(times)


def measure(load, containers, tool):
    """Microseconds for one move: all of it, and the hook's part."""
    with load.running(), bpf.timing(tool.pid) as programs:
        seconds = move_seconds(*load.processes, containers)
    return seconds * 1e6, programs.get(HOOK, bpf.Usage(0, 0)).nanoseconds / MOVES / 1e3


def rows(state, samples):
    for name, own in samples.items():
        moves, hooks = zip(*own)
        ratios = [hook / move for hook, (move, _) in zip(hooks, samples[NOTHING])]
        yield [f"{state}: {name}", spread(moves, 0),
               *([spread(hooks, 1), spread(ratios, 3)] if any(hooks) else ["-", "-"])]


def run(node, options):
    containers = limited_containers(node, 2)
    loads = {state: Load() for state in STATES}
    for state, load in loads.items():
        load.add(containers[0].start(threads=THREADS, **STATES[state]))
    samples = {state: {} for state in STATES}
    # The other tools have no hook on a move.
    for name, turn in in_turn(node, options, without=[EMPTY, PEER]):
        with turn as tool:
            for state, load in loads.items():
                samples[state].setdefault(name, []).append(measure(load, containers, tool))
    print_table([["", "us/move", f"us in {HOOK}", f"to the move with {NOTHING}"],
                 *(row for state in STATES for row in rows(state, samples[state]))])
