"""opening a full store: a made-up day of 110 pods in 256 MiB, and ten times both"""
import json
import os
import sqlite3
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


def fill(node, pods, minutes):
    path = node.folder / f"{pods}.db"
    path.touch()
    # As the agent does, it leaves 12 MiB for SQLite's log.
    filler = node.spawn([os.path.join(os.path.dirname(BINARY), "bench/fill"), str(path), str(pods),
                         "244", str(minutes)])
    if filler.wait(600) != 0:
        raise Failure(filler.stderr)
    return path


def pad(path, size):
    """With copies of its samples, as of earlier runs. Making that many would take 20 minutes."""
    with sqlite3.connect(path) as database:
        database.execute("PRAGMA journal_mode = OFF")
        [(last, shift)] = database.execute("SELECT max(id), max(until) - min(since) FROM entries")
        for copy in range(1, size // path.stat().st_size + 1):
            database.execute(
                "INSERT INTO entries SELECT NULL, kind, run - ?1, subject, number, since - ?1, "
                "until - ?1, peak, size, bytes, data FROM entries WHERE id <= ?2 AND kind < 3",
                (copy * (shift + 10**11), last))


def open_moments(node, path, moments):
    """Returns the length of each one's window."""
    answers = [timed(node, "explain", "shop/p7", "--json", "-w1", "--from", path, "--at", moment)
               for moment in moments]
    print(f"{path.stem} pods in {path.stat().st_size / 2**20:.0f} MiB")
    print_target(f"the slowest of {len(answers)} moments", max(took for took, _ in answers), 0.5,
                 " s")
    print_target("its incidents", timed(node, "incidents", "--from", path)[0], 0.5, " s")
    path.unlink()
    return [json.loads(text)["interval_seconds"] for _, text in answers]


def run(node, options):
    now = int(time.time())
    if not options.quick:
        ages = range(61, 60 * DAY, 1741)
        steps = open_moments(node, fill(node, 110, DAY + 5), [now - age for age in ages])
        coarse = next((age for age, step in zip(ages, steps) if step > 1), 60 * DAY)
        print(f"it holds the day, and by the second the last {coarse / 3600:.1f} h")
    now = int(time.time())
    path = fill(node, 1100, 10)
    pad(path, 2560 << 20)
    open_moments(node, path, range(now - 590, now - 10, 29))
