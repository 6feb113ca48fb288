"""The harness itself: its load is what it claims, and it leaves nothing behind."""
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from harness import LEEWAY, REPOSITORY, TOLERANCE, equal, near, scaled
from harness.measure import Reading, Window

SCENARIO = """
import sys
from harness import Node
with Node(lock=False) as node:
    app = node.pod("shop", "cart").container()
    spinner = app.start("spin", threads=8)
    app.set_limit(0.02)
    print(spinner.pid, node.top.directory(), node.folder, flush=True)
    sys.stdin.readline()
    raise RuntimeError("the scenario fails")
"""


def test_limit_holds_a_spinner(node):
    app = node.pod("shop", "cart").container()
    app.start("spin")
    app.set_limit(0.2)
    time.sleep(0.2)
    with node.watching():
        used, began = app.usage(), time.monotonic()
        time.sleep(1)
        near("usage", (app.usage() - used) / (time.monotonic() - began), 0.2, LEEWAY)


def test_a_reading_just_after_a_whole_second_is_not_the_agents_own(node):
    app = node.pod("shop", "cart").container()
    app.start("spin")
    agent = node.agent()
    agent.await_series(app)
    # It rises 40 ms after each tenth of a second.
    app.throttle_counter = lambda: (time.time() - 0.04) // 0.1
    readings = []
    with node.watching():
        for begin in (0.38, 0.88):
            time.sleep(1 + (begin - time.time()) % 1)
            readings.append(Reading(agent, [app]))
    window = Window(*readings)
    node.disturbance = max(node.disturbance, window.delay)
    near("runnable", window.of(app).runnable, 1, TOLERANCE)


def test_cleans_up_on_failure_and_signals(node):
    for number in (None, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        with subprocess.Popen([sys.executable, "-Bc", SCENARIO],
                              env={**os.environ, "PYTHONPATH": str(REPOSITORY / "tests")},
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL, text=True) as child:
            pid, *paths = child.stdout.readline().split()
            made = [Path("/proc", pid), *map(Path, paths)]
            equal("what is missing", [path for path in made if not path.exists()], [])
            child.send_signal(number) if number else child.stdin.close()
            equal("the status", child.wait(scaled(10)), 128 + number if number else 1)
        equal("what is left", [path for path in made if path.exists()], [])
