"""Pods with limits, and load that lives in them from one turn to the next."""
from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
import time
from pathlib import Path
from typing import Iterator, Sequence

from harness import Agent, Failure, Node, wait_for
from harness.pods import Container
from harness.process import Process
from harness.settings import WORKLOAD


def limited_containers(node: Node, count: int, namespace: str = "bench") -> list[Container]:
    """Each in its own pod. Both have a limit, as the kubelet gives them, too high to be reached."""
    containers = [node.pod(namespace, f"pod-{n}").container() for n in range(count)]
    for container in containers:
        container.pod.set_limit(2 * len(node.cpus))
        container.set_limit(2 * len(node.cpus))
    return containers


@contextlib.contextmanager
def starting_on(cpus: Sequence[int]) -> Iterator[None]:
    """A process that is started with `cpus=[]` inherits the harness's, which is only one."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _is_stopped(process: Process) -> bool:
    return "\nState:\tT" in Path(f"/proc/{process.pid}/status").read_text()


class Load:
    """Its processes are stopped between turns, so that each tool sees every thread wake."""

    WARM_UP = 0.1

    def __init__(self) -> None:
        self.processes: list[Process] = []

    def add(self, process: Process) -> None:
        os.killpg(process.pid, signal.SIGSTOP)
        self.processes.append(process)

    def resume(self) -> None:
        for process in self.processes:
            os.killpg(process.pid, signal.SIGCONT)

    def stop(self) -> None:
        for process in self.processes:
            os.killpg(process.pid, signal.SIGSTOP)

    def await_stop(self) -> None:
        wait_for("the load to stop", lambda: all(map(_is_stopped, self.processes)))

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self.resume()
        time.sleep(self.WARM_UP)
        yield
        self.stop()
        self.await_stop()


class Pulses(Load):
    """Pods that each do the same arithmetic every period, with their phases spread evenly."""

    def __init__(self, node: Node, pods: int, cpus: Sequence[int], work: float,
                 period: float) -> None:
        super().__init__()
        self.cpus = cpus
        # In memory, since writing a mapped file back to a disk would make the pods wait.
        self._counters = [os.memfd_create("counter") for _ in range(pods)]
        for counter in self._counters:
            node.on_close(functools.partial(os.close, counter))
        steps = round(work / self._step_seconds(node))
        for number, container in enumerate(limited_containers(node, pods)):
            with starting_on(cpus):
                self.add(container.start(
                    "pulse", cpus=[], count=steps, period=period, phase=period * number / pods,
                    counter=f"/proc/{os.getpid()}/fd/{self._counters[number]}"))

    @staticmethod
    def _step_seconds(node: Node, steps: int = 10 ** 7) -> float:
        return min(node.run([WORKLOAD, "steps", f"--count={steps}"]).figure("seconds")
                   for _ in range(5)) / steps

    def done(self) -> int:
        """How many periods' work the pods have finished."""
        return sum(int.from_bytes(os.pread(counter, 8, 0), sys.byteorder)
                   for counter in self._counters)


class Throttled(Load):
    """Pods with one spinner each, under a limit that holds it back nearly all the time."""

    NAMESPACE = "held"

    def __init__(self, node: Node, pods: int, limit: float, period: float = 0.1) -> None:
        super().__init__()
        self.limit, self.period = limit, period
        self.containers = limited_containers(node, pods, self.NAMESPACE)
        # From cpu.stat, over all measurements.
        self._periods = self._throttled_periods = 0
        for container in self.containers:
            self.add(container.start("spin"))

    def _spend_quotas(self) -> None:
        before = [container.usage() for container in self.containers]
        for container in self.containers:
            container.set_limit(self.limit, self.period)
        self.resume()
        for container, used in zip(self.containers, before):
            wait_for("a quota to be spent",
                     lambda: container.usage() - used >= self.limit * self.period, 30)

    def _release(self) -> None:
        """A throttled thread cannot even stop."""
        self.stop()
        for container in self.containers:
            container.set_limit(None, self.period)
        self.await_stop()

    def _read_periods(self) -> list[int]:
        """All periods, and the throttled ones. One reading of a pod gives both, so they agree."""
        pods = [dict(map(str.split, container.read("cpu.stat").splitlines()))
                for container in self.containers]
        return [sum(int(pod[name]) for pod in pods) for name in ("nr_periods", "nr_throttled")]

    @contextlib.contextmanager
    def _counting_periods(self) -> Iterator[None]:
        before = self._read_periods()
        yield
        periods, throttled = (new - old for new, old in zip(self._read_periods(), before))
        self._periods += periods
        self._throttled_periods += throttled

    @contextlib.contextmanager
    def _seen_by(self, agent: Agent) -> Iterator[None]:
        """An agent that overlooked them would be cheap for the wrong reason."""
        def throttled() -> float:
            return agent.fresh().total("throttled_seconds_total", namespace=self.NAMESPACE)

        before, began, pods = throttled(), time.monotonic(), len(self.containers)
        yield
        if (seen := (throttled() - before) / (time.monotonic() - began)) < pods / 2:
            raise Failure(f"the agent saw {seen:.1f} of {pods} pods throttled on average")

    @contextlib.contextmanager
    def held(self, agent: Agent | None) -> Iterator[None]:
        self._spend_quotas()
        with self._seen_by(agent) if agent else contextlib.nullcontext(), self._counting_periods():
            yield
        self._release()

    def check_throttling(self) -> None:
        text = (f"by cpu.stat, the {len(self.containers)} pods were throttled in "
                f"{self._throttled_periods} of {self._periods} periods")
        if self._throttled_periods <= self._periods / 2:
            raise Failure(text)
        print(f"{text}\n")
