"""Boots a kernel, runs one shell script in it, and powers off."""
from __future__ import annotations

import os
import re
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

from harness import Failure

from .image import Image

EMULATORS = {
    "amd64": (["qemu-system-x86_64"], "console=ttyS0 no_timer_check tsc=reliable"),
    "arm64": (["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a72"], "console=ttyAMA0"),
}
# Hardening and self-tests only slow an emulated guest down.
KERNEL_ARGUMENTS = "quiet oops=panic panic=-1 mitigations=off init_on_alloc=0 cryptomgr.notests"
INIT = """#!/busybox/busybox sh
/busybox/busybox --install -s /busybox
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:/busybox HOME=/ LANG=C.UTF-8
mkdir -p /proc /sys /dev /tmp /run /bin
chmod 1777 /tmp
[ -e /bin/sh ] || ln -s /busybox/busybox /bin/sh
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
ip link set lo up
sh -e /script
echo "the guest's script ended with status $?"
poweroff -f
"""


class Machine(NamedTuple):
    cpus: int = 2
    memory_mib: int = 768
    kernel_arguments: str = ""
    # If set, the guest's clock counts instructions, each 2**N ns long, and skips idle time.
    # Nothing that the host does then shows in the guest, but 6.1 with two CPUs has hung in boot.
    instruction_shift: int | None = None
    time_limit: float = 600
    # A guest that prints nothing for so long has hung. By default only `time_limit` holds.
    silence_limit: float | None = None
    # QEMU's options for a network, which must reach nothing but ports of this machine's loopback.
    network: str = "none"


def _command(kernel: Path, initramfs: str, architecture: str, machine: Machine) -> list[str]:
    emulator, console = EMULATORS[architecture]
    # With a thread for each CPU, QEMU 7.2 crashes a kernel that patches its own code.
    command = [*emulator, "-accel", "tcg,thread=single", "-smp", str(machine.cpus),
               "-m", str(machine.memory_mib), "-nodefaults", "-nic", machine.network,
               "-display", "none",
               "-serial", "stdio", "-no-reboot", "-kernel", str(kernel), "-initrd", initramfs,
               "-append", f"{console} {KERNEL_ARGUMENTS} {machine.kernel_arguments}"]
    if machine.instruction_shift is not None:
        command += ["-icount", f"shift={machine.instruction_shift},sleep=off"]
    # Any wait for a CPU of the host is an error in the guest's figures.
    priority = ["nice", "-n", "-10"] if os.geteuid() == 0 else []
    return ["timeout", "--foreground", "--kill-after=5", str(machine.time_limit), *priority,
            *command]


def _lines(qemu: subprocess.Popen[str], silence_limit: float | None) -> Iterator[str]:
    assert qemu.stdout
    while True:
        watchdog = threading.Timer(silence_limit or threading.TIMEOUT_MAX, qemu.terminate)
        watchdog.start()
        try:
            line = qemu.stdout.readline()
        finally:
            watchdog.cancel()
        if not line:
            return
        yield line


def boot(kernel: Path, image: Image, script: str, machine: Machine = Machine(),
         on_line: Callable[[str], object] = print) -> int:
    """Returns the script's status. It finds /proc, /sys, /dev and loopback, but no cgroups."""
    image.add_text("/init", INIT)
    image.add_text("/script", script)
    status = None
    with tempfile.NamedTemporaryFile(prefix="stallsplit-guest-") as initramfs:
        image.write(initramfs.file)
        initramfs.flush()
        with subprocess.Popen(_command(kernel, initramfs.name, image.architecture, machine),
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, errors="replace") as qemu:
            try:
                for line in _lines(qemu, machine.silence_limit):
                    if ended := re.search(r"the guest's script ended with status (\d+)", line):
                        status = int(ended[1])
                    elif status is None and line.strip():
                        on_line(line.rstrip())
            except BaseException:
                qemu.terminate()
                raise
    if status is None:
        raise Failure(f"{kernel.name} did not boot, crashed, hung, or ran for over "
                      f"{machine.time_limit:g} s")
    return status
