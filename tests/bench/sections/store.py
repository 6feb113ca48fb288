"""opening a full store: a made-up day of 110 pods in 256 MiB, and ten times both"""
import json
import os
import time

from harness import BINARY, Failure

from ..report import print_target

DAY = 1440


def timed(node, *words):
    began = time.monotonic()
    done = node.run([BINARY, *map(str, words)])
    if done.status != 0:
        raise Failure(done.stderr)
    return time.monotonic() - began, done.stdout


def measure(node, pods, mebibytes):
    path = node.folder / f"{pods}.db"
    path.touch()
    ended = time.time()
    # As the agent does, it leaves room for SQLite's log.
    fill = node.spawn([os.path.join(os.path.dirname(BINARY), "bench/fill"), str(path), str(pods),
                       str(mebibytes - 12), str(DAY + 5)])
    if fill.wait(1800) != 0:
        raise Failure(fill.stderr)
    print(f"{pods} pods: {path.stat().st_size / 2**20:.0f} MiB")
    took, steps = [], []
    for minute in range(1, DAY, 29):
        seconds, text = timed(node, "explain", "shop/p7", "--json", "-w1", "--from", path, "--at",
                              int(ended) - 60 * minute)
        took.append(seconds)
        steps.append(json.loads(text)["interval_seconds"])
    print(f"by the second: the last {next((n for n, step in enumerate(steps) if step > 1), 50) * 29 / 60:.1f} h")
    print_target("the slowest of 50 moments", max(took), 0.5, " s")
    print_target("its incidents", timed(node, "incidents", "--from", path)[0], 0.5, " s")
    path.unlink()


def run(node, options):
    measure(node, 110, 256)
    if not options.quick:
        measure(node, 1100, 2560)
