"""The kernel's statistics of BPF programs, and loading an object, through libbpf."""
from __future__ import annotations

import contextlib
import ctypes
import os
import re
from pathlib import Path
from typing import Iterator, NamedTuple

from harness import Failure

BPF_STATS_RUN_TIME = 0

libbpf = ctypes.CDLL("libbpf.so.1", use_errno=True)


class ProgramInfo(ctypes.Structure):
    """The start of struct bpf_prog_info."""
    _fields_ = [("before_name", ctypes.c_uint64 * 8), ("name", ctypes.c_char * 16)]


class Usage(NamedTuple):
    nanoseconds: int
    runs: int


def _check(result: int, what: str) -> int:
    if result < 0:
        raise Failure(f"cannot {what}: {os.strerror(-result)}")
    return result


def _pointer(function: str, *arguments: object) -> ctypes.c_void_p:
    call = getattr(libbpf, function)
    call.restype = ctypes.c_void_p
    return ctypes.c_void_p(call(*arguments))


@contextlib.contextmanager
def statistics() -> Iterator[None]:
    """Unlike the sysctl, a descriptor cannot leave them switched on, however this process ends."""
    descriptor = _check(libbpf.bpf_enable_stats(BPF_STATS_RUN_TIME), "switch BPF statistics on")
    try:
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def attached(path: str) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        handle = _pointer("bpf_object__open_file", os.fsencode(path), None)
        _check(0 if handle else -ctypes.get_errno(), f"open {path}")
        undo.callback(libbpf.bpf_object__close, handle)
        _check(libbpf.bpf_object__load(handle), f"load {path}")
        program = None
        while program := _pointer("bpf_object__next_program", handle, program):
            link = _pointer("bpf_program__attach", program)
            _check(0 if link else -ctypes.get_errno(), f"attach {path}")
            undo.callback(libbpf.bpf_link__destroy, link)
        yield


def _field(fdinfo: Path, name: str) -> int | None:
    try:
        match = re.search(rf"^{name}:\s*(\d+)", fdinfo.read_text(), re.MULTILINE)
    except FileNotFoundError:
        return None
    return int(match[1]) if match else None


def usage(pid: int, only_linked: bool = False) -> dict[str, Usage]:
    """By name, for every program that the process holds. It grows only under statistics()."""
    found: dict[str, Usage] = {}
    numbers = {_field(path, "prog_id") for path in list(Path(f"/proc/{pid}/fdinfo").iterdir())
               if not only_linked or _field(path, "link_id")}
    for number in sorted(filter(None, numbers)):
        descriptor = _check(libbpf.bpf_prog_get_fd_by_id(number), f"open BPF program {number}")
        try:
            info = ProgramInfo()
            size = ctypes.c_uint32(ctypes.sizeof(info))
            _check(libbpf.bpf_obj_get_info_by_fd(
                descriptor, ctypes.byref(info), ctypes.byref(size)), f"read BPF program {number}")
            fdinfo = Path(f"/proc/self/fdinfo/{descriptor}")
            # The kernel cuts names to 15 characters, so two can be the same.
            name = info.name.decode()
            while name in found:
                name += "'"
            found[name] = Usage(_field(fdinfo, "run_time_ns"), _field(fdinfo, "run_cnt"))
        finally:
            os.close(descriptor)
    return found


@contextlib.contextmanager
def timing(pid: int | None) -> Iterator[dict[str, Usage]]:
    """What the process's programs use within the context. It is filled in at the end."""
    used: dict[str, Usage] = {}
    before = usage(pid) if pid else {}
    with statistics():
        yield used
    for name, now in (usage(pid) if pid else {}).items():
        used[name] = Usage(now.nanoseconds - before[name].nanoseconds, now.runs - before[name].runs)
