"""The agent's figures and the kernel's own, over one window of time."""
from __future__ import annotations

import math
import os
import time
from pathlib import Path
from typing import Callable, Mapping, NamedTuple, Sequence

from .agent import Agent, may_share_reading
from .cgroup import Cgroup
from .checks import note
from .metrics import Page
from .process import Process
from .settings import TOLERANCE, scaled, sleep_until

PERIOD = 0.1
# A reading that takes this many seconds longer than the fastest was held up, and is taken again.
MAX_DELAY = scaled(TOLERANCE / 2)
TRIES = 5


class Times(NamedTuple):
    running: float
    stolen: float
    throttled: float
    contention: float
    wakeup: float
    runnable: float

    @classmethod
    def of(cls, page: Page, labels: Mapping[str, str]) -> Times:
        return cls(*(page.total(f"{name}_seconds_total", labels) for name in cls._fields))

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:.4f}" for name, value in self._asdict().items())

    @property
    def on_cpu(self) -> float:
        return self.running + self.stolen

    @property
    def waiting(self) -> float:
        return self.throttled + self.contention + self.wakeup

    @property
    def total(self) -> float:
        return self.on_cpu + self.waiting


def cpu_times(cpu: int | None = None) -> tuple[float, float]:
    """A CPU's idle and stolen seconds, or those of all."""
    for line in Path("/proc/stat").read_text().splitlines():
        name, *fields = line.split()
        if name == f"cpu{'' if cpu is None else cpu}":
            tick = os.sysconf("SC_CLK_TCK")
            return (int(fields[3]) + int(fields[4])) / tick, int(fields[7]) / tick
    raise LookupError(f"CPU {cpu} is offline")


def await_edges(counters: Sequence[Callable[[], float]]) -> float:
    """Waits for each counter to rise in turn, and returns a time just before the last one did.

    run_delay and cpu.stat leave out the wait in progress, so they are exact only as a wait ends.
    """
    moment = time.monotonic()
    deadline = moment + 2.5 * PERIOD
    known = [counter() for counter in counters]
    for index, counter in enumerate(counters):
        while (now := time.monotonic()) < deadline:
            # A later counter's rise counts only if it came with this counter's, or after it.
            later = [other() for other in counters[index + 1:]]
            if counter() != known[index]:
                break
            moment, known[index + 1:] = now, later
            time.sleep(0.0005)
    return moment


def _await_moment(edges: Sequence[Callable[[], float]]) -> float:
    """Waits for the next moment for a Reading at which no page can be older than its request."""
    while True:
        if edges:
            due = await_edges(edges)
        else:
            due = math.ceil(time.monotonic() / PERIOD) * PERIOD
            sleep_until(due)
        if not may_share_reading():
            return due


class Reading:
    """A page and the kernel's counters at one moment, known without trusting the agent's clock.

    That moment is the end of a wait if run_delay or cpu.stat is read, and otherwise a multiple of
    the usual quota period. Either way a window holds whole periods.
    """

    def __init__(self, agent: Agent, cgroups: Sequence[Cgroup] = (),
                 processes: Sequence[Process] = ()) -> None:
        self.began = time.monotonic()
        quotas = {cgroup: cgroup.throttle_counter for cgroup in cgroups if cgroup.throttle_counter}
        edges = [*quotas.values(), *(process.run_delay for process in processes)]
        for _ in range(TRIES):
            agent.outlive_page()
            due = _await_moment(edges)
            self.throttled = {cgroup: counter() for cgroup, counter in quotas.items()}
            self.run_delay = {process: process.run_delay() for process in processes}
            self.usage = {cgroup: cgroup.usage() for cgroup in cgroups}
            self.time = time.monotonic()
            body = agent.page_body()
            took, usual = time.monotonic() - due, agent.fastest_reading or 0
            agent.fastest_reading = min(took, agent.fastest_reading or took)
            if took < usual + MAX_DELAY:
                break
            note(f"a reading took {took * 1000:.1f} ms, so its time is uncertain")
        # By how many seconds the page may be later than usual.
        self.delay = took - agent.fastest_reading
        self.page = agent.parse(body)


class Window:
    """Every figure is per second."""

    def __init__(self, first: Reading, last: Reading) -> None:
        self.first = first
        self.last = last
        self.seconds = last.time - first.time
        self.delay = max(first.delay, last.delay) / self.seconds

    def rate(self, name: str, labels: Mapping[str, str] | None = None, **more: str) -> float:
        return (self.last.page.total(name, labels, **more)
                - self.first.page.total(name, labels, **more)) / self.seconds

    def of(self, cgroup: Cgroup) -> Times:
        # A series that is missing must not pass for one that stands at zero.
        self.last.page.value("runnable_seconds_total", cgroup.labels)
        times = Times(*(self.rate(f"{name}_seconds_total", cgroup.labels)
                        for name in Times._fields))
        note(f"{'/'.join(filter(None, cgroup.labels.values()))}: {times}")
        return times

    def usage(self, cgroup: Cgroup) -> float:
        return (self.last.usage[cgroup] - self.first.usage[cgroup]) / self.seconds

    def throttled(self, cgroup: Cgroup) -> float:
        return (self.last.throttled[cgroup] - self.first.throttled[cgroup]) / self.seconds

    def run_delay(self, process: Process) -> float:
        return (self.last.run_delay[process] - self.first.run_delay[process]) / self.seconds
