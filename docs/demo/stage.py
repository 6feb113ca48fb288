"""The demo's cgroups and processes, on cgroup v1 or v2. Closing the stack removes them."""
from __future__ import annotations

import contextlib
import os
import subprocess
from pathlib import Path
from typing import IO


def cpu_hierarchy() -> Path:
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, where, kind, options = line.split()[:4]
        if kind == "cgroup" and "cpu" in options.split(",") or kind == "cgroup2" and (
                "cpu" in Path(where, "cgroup.subtree_control").read_text().split()):
            return Path(where)
    raise OSError("no mounted cgroup hierarchy has the cpu controller switched on")


class Stage:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.stack = stack
        self.name = f"demo-{os.getpid()}"
        self.top = cpu_hierarchy() / self.name
        self.top.mkdir()
        stack.callback(self.top.rmdir)
        self.is_v1 = (self.top / "cpu.shares").exists()
        if not self.is_v1:
            (self.top / "cgroup.subtree_control").write_text("+cpu")

    def write(self, cgroup: str, file: str, value: object) -> None:
        (self.top / cgroup / file).write_text(str(value))

    def set_limit(self, cgroup: str, cores: float | None) -> None:
        none = -1 if self.is_v1 else "max"
        self.write(cgroup, "cpu.cfs_quota_us" if self.is_v1 else "cpu.max",
                   round(cores * 100000) if cores else none)

    def set_weight(self, cgroup: str, weight: int) -> None:
        self.write(cgroup, *(("cpu.shares", weight * 1024 // 100) if self.is_v1
                             else ("cpu.weight", weight)))

    def start(self, command: list[str], output: IO[str] | int) -> subprocess.Popen[bytes]:
        """In a session of its own, so that Ctrl-C reaches only the demo, which then ends it."""
        process = self.stack.enter_context(subprocess.Popen(
            command, stdout=output, stderr=output, start_new_session=True))
        self.stack.callback(process.kill)
        return process

    def start_in(self, cgroup: str, command: list[str], output: IO[str] | int) -> None:
        """All get the same one CPU, which stands for a full node and spares the others."""
        (self.top / cgroup).mkdir()
        self.stack.callback((self.top / cgroup).rmdir)
        process = self.start(command, output)
        os.sched_setaffinity(process.pid, {max(os.sched_getaffinity(0))})
        self.write(cgroup, "cgroup.procs", process.pid)
