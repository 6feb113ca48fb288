"""Serves 50 requests a second, of 4 ms of work each, and prints when each was due and done."""
import itertools
import time
from pathlib import Path

GAP = 0.02
WORK = 0.004


def main() -> None:
    Path("/proc/self/comm").write_text("checkout")
    began = time.monotonic()
    for number in itertools.count():
        due = began + number * GAP
        time.sleep(max(due - time.monotonic(), 0))
        enough = time.thread_time() + WORK
        while time.thread_time() < enough:
            pass
        print(due, time.monotonic(), flush=True)


if __name__ == "__main__":
    main()
