"""dpkg installs the package in a guest, and systemd runs the agent under its hardened unit."""
import json
import os
import re

from guest.debian import kernel, output_of, system_root
from guest.image import Image
from guest.qemu import Machine, boot
from harness import contains, equal, near, note

BASE = ["systemd", "dpkg", "dash", "coreutils", "diffutils", "libc-bin", "base-files"]

# systemd becomes process 1 of a namespace, so that its end is the end of this script.
SCRIPT = """
mkdir /new && mount -t tmpfs tmpfs /new && cp -a /system/. /new && cd /new
mkdir -p proc sys dev run tmp var/tmp var/lib/dpkg/info var/lib/dpkg/updates var/log
touch var/lib/dpkg/status etc/machine-id
echo root:x:0:0::/:/bin/sh > etc/passwd && echo root:x:0: > etc/group
mount -t sysfs sysfs sys && mount -t cgroup2 cgroup2 sys/fs/cgroup && mount -t devtmpfs dev dev
unshare -pfm sh -c 'mount -t proc proc proc && mount --move . / && exec chroot . \
    /usr/bin/env container=other /lib/systemd/systemd --unit=try.service --show-status=no'
"""
UNIT = """
[Unit]
SuccessAction=exit-force
FailureAction=exit-force
[Service]
Type=oneshot
ExecStart=/bin/sh -e /try
StandardOutput=file:/dev/ttyS0
StandardError=inherit
"""
STEPS = """
dpkg --force-depends --install /stallsplit.deb 2>/dev/null
systemctl start hog.service
until stallsplit top --json --count 1 --interval 3 --url 127.0.0.1:14205 2>/dev/null; do
    systemctl --quiet is-active stallsplit || { journalctl -u stallsplit; exit 1; }
    sleep 1
done
while read -r line; do
    echo "agent $line"
done < /proc/$(systemctl show --value -p MainPID stallsplit)/status
echo "installed: $(systemctl is-enabled stallsplit)"
dpkg --force-depends --remove stallsplit
echo "removed: $(systemctl is-active stallsplit)"
test -s /var/lib/stallsplit/history.db && echo "history: kept"
dpkg --force-depends --install /stallsplit.deb 2>/dev/null
echo "reinstalled: $(systemctl is-active stallsplit)"
dpkg --force-depends --purge stallsplit
echo "purged: $(systemctl is-active stallsplit) $(echo /etc/systemd/system/*/stallsplit*)"
echo "left: $(echo /var/lib/private/*)"
"""
HOG = """
[Service]
ExecStart=/bin/sh -c 'while :; do :; done'
CPUQuota=20%
"""


def system_image(package):
    """Only what the package says that it depends on, and what dpkg and systemd need."""
    depends = re.findall(r"(?:^|, )([\w.+-]+)", output_of("dpkg-deb", "-f", package, "Depends"))
    root = system_root(BASE + depends, Image().architecture)
    image = Image()
    for path in root.rglob("*"):
        place = f"/system/{path.relative_to(root)}"
        if path.is_symlink():
            image.add_link(place, os.readlink(path))
        elif path.is_file() and "gconv" not in path.parts:
            image.add_file(path, place)
    image.add_file(package, "/system/stallsplit.deb")
    for place, text in {"try": STEPS, "etc/systemd/system/try.service": UNIT,
                        "etc/systemd/system/hog.service": HOG}.items():
        image.add_text(f"/system/{place}", text, 0o644)
    return image


def test_service_diagnoses_a_throttled_unit(node):
    lines = []
    status = boot(kernel("6.12"), system_image(os.environ["DEB"]), SCRIPT,
                  Machine(cpus=1, memory_mib=1024, time_limit=300), lines.append)
    output = "\n".join(lines)
    note(output)
    equal("the guest's status", status, 0)
    [row] = [row for row in json.loads(re.search(r'\{"time".*', output)[0])["workloads"]
             if row["cgroup"].endswith("/hog.service")]
    near("waiting and stolen", row["runnable"] - row["running"], 0.8, 0.05)
    equal("the limit, and whether it bites",
          (row["limit_cores"], row["verdict"] in ("throttled", "both")), (0.2, True))
    equal("whether it runs as root", bool(re.search(r"agent Uid:\s+0\s", output)), False)
    for line in ("agent CapPrm:\t0000000000000000", "agent Seccomp:\t2", "installed: enabled",
                 "removed: inactive", "reinstalled: active", "history: kept",
                 "left: /var/lib/private/*",
                 "purged: inactive /etc/systemd/system/*/stallsplit*"):
        contains("the guest's output", output, line)
