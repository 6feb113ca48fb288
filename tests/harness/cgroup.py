"""Cgroups, with the differences between v1 and v2 hidden."""
from __future__ import annotations

import errno
import os
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Iterable, Iterator

from .checks import Skip
from .process import Process
from .settings import Failure, wait_for

if TYPE_CHECKING:
    from .node import Node

MAX_WEIGHT = 10000


class Hierarchy:
    """Where the cpu, cpuacct and cpuset controllers are mounted."""

    def __init__(self) -> None:
        self.mounts: dict[str, Path] = {}
        unified = None
        for line in Path("/proc/self/mounts").read_text().splitlines():
            _, where, kind, options = line.split()[:4]
            if kind == "cgroup2":
                unified = unified or Path(where)
            elif kind == "cgroup":
                for controller in {"cpu", "cpuacct", "cpuset"} & set(options.split(",")):
                    self.mounts.setdefault(controller, Path(where))
        self.version = 1 if "cpu" in self.mounts else 2
        if self.version == 2:
            if not unified or "cpu" not in (unified / "cgroup.controllers").read_text().split():
                raise Failure("no mounted cgroup hierarchy has the cpu controller")
            self.mounts = dict.fromkeys(("cpu", "cpuacct", "cpuset"), unified)
        elif "cpuacct" not in self.mounts:
            raise Failure("the cpuacct controller is not mounted, and the tests compare with it")

    def own_directories(self) -> set[Path]:
        """The cgroups that this process is in."""
        paths = {}
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            paths.update(dict.fromkeys(controllers.split(","), path.lstrip("/")))
        return {self.mounts[name] / paths[name if self.version == 1 else ""]
                for name in ("cpu", "cpuacct")}


class Cgroup:
    """One path in the cpu hierarchy. On v1, cpuacct mirrors it, and cpuset once it is needed."""

    def __init__(self, node: Node, parent: Cgroup | None, name: str) -> None:
        self.node = node
        self.parent = parent
        self.path: str = os.path.join(parent.path, name) if parent else "/"
        self.children: dict[str, Cgroup] = {}
        self.labels = {"namespace": "", "pod": "", "container": "", "cgroup": self.path}
        self.processes: list[Process] = []
        # The kernel's count of its throttled seconds, where a test knows one that is exact.
        self.throttle_counter: Callable[[], float] | None = None
        self._is_v1 = node.hierarchy.version == 1
        self._has_cpuset = parent is None

    def directory(self, controller: str = "cpu") -> Path:
        return self.node.hierarchy.mounts[controller] / self.path.lstrip("/")

    def write(self, name: str, value: object, controller: str = "cpu") -> None:
        (self.directory(controller) / name).write_text(str(value))

    def read(self, name: str, controller: str = "cpu") -> str:
        return (self.directory(controller) / name).read_text().strip()

    def child(self, path: str, threaded: bool = False) -> Cgroup:
        """Makes what is missing of `path`. Threads move singly only among `threaded` siblings."""
        name, _, rest = path.strip("/").partition("/")
        if name not in self.children:
            self.adopt(Cgroup(self.node, self, name))
            if threaded and not rest and not self._is_v1:
                self.children[name].write("cgroup.type", "threaded")
        return self.children[name].child(rest, threaded) if rest else self.children[name]

    def adopt(self, child: Cgroup) -> None:
        self.children[os.path.basename(child.path)] = child
        if not self._is_v1:
            self._delegate("cpu")
        for directory in child._directories():
            directory.mkdir()

    def _delegate(self, controller: str) -> None:
        if controller not in self.read("cgroup.subtree_control").split():
            if not self.parent:
                self.node.after_removal(
                    lambda: self.write("cgroup.subtree_control", "-" + controller))
            self.write("cgroup.subtree_control", "+" + controller)

    def _directories(self) -> set[Path]:
        return {self.directory("cpu"), self.directory("cpuacct")}

    def _lineage(self) -> list[Cgroup]:
        """From the top of the test's subtree down to this one."""
        return self.parent._lineage() + [self] if self.parent else []

    def walk(self) -> Iterator[Cgroup]:
        """Children come before their parents."""
        for child in list(self.children.values()):
            yield from child.walk()
        yield self

    def set_limit(self, cores: float | None, period: float = 0.1) -> None:
        period_us = round(period * 1e6)
        quota = round(cores * period_us) if cores else None
        if not self._is_v1:
            self.write("cpu.max", f"{quota or 'max'} {period_us}")
            return
        if quota and int(self.read("cpu.cfs_period_us")) != period_us:
            self.write("cpu.cfs_quota_us", -1)
            self.write("cpu.cfs_period_us", period_us)
        self.write("cpu.cfs_quota_us", quota or -1)

    def set_burst(self, seconds: float) -> None:
        name = "cpu.cfs_burst_us" if self._is_v1 else "cpu.max.burst"
        if not (self.directory() / name).exists():
            raise Skip("quotas have no burst before Linux 5.14")
        self.write(name, round(seconds * 1e6))

    def set_weight(self, weight: int) -> None:
        """On cgroup v2's scale, where 100 is the default."""
        if self._is_v1:
            self.write("cpu.shares", round(weight * 1024 / 100))
        else:
            self.write("cpu.weight", weight)

    def set_shares(self, shares: int) -> None:
        """On cgroup v1's scale. For v2 it converts them as the kubelet does."""
        if self._is_v1:
            self.write("cpu.shares", shares)
        else:
            self.write("cpu.weight", 1 + (shares - 2) * 9999 // 262142)

    def set_cpus(self, cpus: Iterable[int]) -> None:
        """Gives it a cpuset. On v1 that binds the processes that are started afterwards."""
        for cgroup in self._lineage():
            assert cgroup.parent
            if not self._is_v1:
                cgroup.parent._delegate("cpuset")
            elif not cgroup._has_cpuset:
                cgroup._has_cpuset = True
                cgroup.directory("cpuset").mkdir(exist_ok=True)
                for name in ("cpuset.mems", "cpuset.cpus"):
                    cgroup.write(name, cgroup.parent.read(name, "cpuset"), "cpuset")
        self.write("cpuset.cpus", ",".join(map(str, cpus)), "cpuset")

    def allow_realtime(self, share: float = 0.9) -> None:
        """Where real-time threads need a budget, adds to it. A test has 0.9 of a CPU to give."""
        for cgroup in self._lineage():
            if (cgroup.directory() / "cpu.rt_runtime_us").exists():
                more = round(int(cgroup.read("cpu.rt_period_us")) * share)
                cgroup.write("cpu.rt_runtime_us", int(cgroup.read("cpu.rt_runtime_us")) + more)

    def usage(self) -> float:
        """CPU seconds that the kernel has charged to it and to those below it."""
        if self._is_v1:
            return int(self.read("cpuacct.usage", "cpuacct")) / 1e9
        return self.statistic("usage_usec") / 1e6

    def throttled_time(self, file: str = "cpu.stat") -> float:
        """Seconds, summed over CPUs, of finished throttling by its own quota.

        Since Linux 6.6 there is also cpu.stat.local, which counts that by any quota.
        """
        if self._is_v1:
            return self.statistic("throttled_time", file) / 1e9
        return self.statistic("throttled_usec", file) / 1e6

    def statistic(self, name: str, file: str = "cpu.stat") -> int:
        return int(dict(line.split() for line in self.read(file).splitlines())[name])

    def thread_ids(self) -> set[int]:
        """Of the threads in it and below it."""
        name = "tasks" if self._is_v1 else "cgroup.threads"
        return {int(tid) for cgroup in self.walk() for tid in cgroup.read(name).split()}

    def entrances(self, name: str = "cgroup.procs") -> list[Path]:
        """The files that take a process into this cgroup."""
        directories = self._directories()
        with_cpuset = [cgroup for cgroup in self._lineage() if cgroup._has_cpuset]
        if with_cpuset:
            directories.add(with_cpuset[-1].directory("cpuset"))
        return [directory / name for directory in sorted(directories)]

    def take(self, pid: int) -> None:
        for path in self.entrances():
            path.write_text(str(pid))

    def take_thread(self, tid: int) -> None:
        for path in self.entrances("tasks" if self._is_v1 else "cgroup.threads"):
            path.write_text(str(tid))

    def start(self, mode: str, cpus: Iterable[int] | None = None, peer: Cgroup | None = None,
              **options: object) -> Process:
        """Runs build/workload here, by default on node.cpu, and returns once it is under way."""
        pins = ",".join(map(str, [self.node.cpu] if cpus is None else cpus))
        arguments = [mode] + ([f"--cpus={pins}"] if pins else [])
        arguments += [f"--{name}={value}" for name, value in options.items()]
        arguments += [f"--join={path}" for path in self.entrances()]
        arguments += [f"--peer-join={path}" for path in (peer.entrances() if peer else [])]
        process = self.node.workload(arguments)
        self.processes.append(process)
        process.await_output("ready\n")
        return process

    def launch(self, *command: str, cpus: Iterable[int] | None = None) -> Process:
        """Starts any program here, by default on node.cpu."""
        pins = ",".join(map(str, cpus or [self.node.cpu]))
        self.processes.append(self.node.workload([
            "exec", *(f"--join={path}" for path in self.entrances()), "--",
            "taskset", "-c", pins, *command]))
        return self.processes[-1]

    def lift_limits(self) -> None:
        """Even dying takes CPU time, which a tight quota can withhold for seconds."""
        for cgroup in self.walk():
            if (cgroup.directory() / ("cpu.cfs_quota_us" if self._is_v1 else "cpu.max")).exists():
                cgroup.set_limit(None)

    def remove(self) -> None:
        """Ends the processes that were started in it or below it, and removes the cgroups."""
        cgroups = list(self.walk())
        self.lift_limits()
        for cgroup in cgroups:
            for process in cgroup.processes:
                process.kill()
        for cgroup in cgroups:
            wait_for(f"{cgroup.path!r} to empty", cgroup._try_removal, every=0.002)
        if self.parent:
            self.parent.children.pop(os.path.basename(self.path), None)

    def _try_removal(self) -> bool:
        try:
            # The kernel frees a removed cgroup's real-time budget too late for the next test.
            budget = self.directory() / "cpu.rt_runtime_us"
            if budget.exists() and int(budget.read_text()):
                budget.write_text("0")
            for directory in self._directories() | {
                    self.directory("cpuset" if self._has_cpuset else "cpu")}:
                if directory.exists():
                    directory.rmdir()
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            return False
        return True
