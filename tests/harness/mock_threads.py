"""Builds what MockAgent answers at /api/v1/threads. Arguments are in seconds.

    agent.report = report(1, [process("java", thread("GC Thread#", 8, throttled=0.5))],
                          [culprit("batch/encode", holder("xz", 0.2))])
"""
from __future__ import annotations

import time
from typing import Any, Dict, NamedTuple, Sequence

Json = Dict[str, Any]
TIMES = ("running", "stolen", "throttled", "contention", "wakeup", "spent")


class Refusal(NamedTuple):
    """403: no right. 404: an old agent. 410: no such group. 429: busy. 501: --no-threads."""
    status: int
    reason: str


def labels(name: str) -> dict[str, str]:
    parts = ["", "", "", name] if name.startswith("/") else [*name.split("/"), "", ""]
    return dict(zip(("namespace", "pod", "container", "cgroup"), parts))


def ns(seconds: float) -> int:
    return round(seconds * 1e9)


def thread(name: str, count: int = 1, **times: float) -> Json:
    return {"name": name, "count": count, **dict.fromkeys(TIMES, 0),
            **{state: ns(seconds) for state, seconds in times.items()}}


def process(name: str, *threads: Json, **members: Any) -> Json:
    """Its times are the sums of its threads'."""
    return {"name": name, "container": "", "count": 1, "ended": 0, "busy_threads": 1,
            "is_kernel": False, "threads": threads, "of_ended": dict.fromkeys(TIMES, 0),
            **{state: sum(each[state] for each in threads) for state in TIMES}, **members}


def holder(name: str, held: float, **members: Any) -> Json:
    return {"name": name, "count": 1, "is_kernel": False, "is_real_time": False, "held": ns(held),
            **members}


def culprit(name: str, *holders: Json) -> Json:
    return {**labels(name), "held": sum(each["held"] for each in holders), "processes": holders}


def report(length: float, processes: Sequence[Json] = (), culprits: Sequence[Json] = (),
           seen: float | None = None, **members: Any) -> Json:
    """`members` may be a timeline, or a bad_second, which is another report."""
    return {"schema_version": 1, "time": time.time_ns(), "length": ns(length),
            "seen": ns(length if seen is None else seen), "beside_idle": 0,
            "beside_idle_elsewhere": 0, "processes": processes, "culprits": culprits, **members}
