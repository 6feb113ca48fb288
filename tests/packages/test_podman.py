"""Debian's Podman in a guest: we name its container, and the command that we print works."""
import json
import re

from guest.debian import NATIVE, kernel, system_root
from guest.image import Image
from guest.qemu import Machine, boot
from harness import BINARY, at_most, contains, equal, near, note

# A runtime cannot pivot away from the kernel's first root, but can from a mount of it.
SCRIPT = """
if [ "${1:-}" != moved ]; then
    mkdir /moved && mount --rbind / /moved && cd /moved && mount --move . /
    exec chroot . sh -e /script moved
fi
mkdir -p /var/lib /var/tmp /dev/shm /dev/pts /box/bin
mount -t cgroup2 cgroup2 /sys/fs/cgroup
cp /busybox/busybox /box/bin/sh
stallsplit serve 2>/log &
id=$(podman run -d --cpus 0.2 --rootfs /box /bin/sh -c 'while :; do :; done')
until grep -q listening /log; do sleep 1; done
ask() {
    stallsplit explain --url 127.0.0.1:14205 --window 3 "$@" 2>&1 | cat
}
sleep 2
echo "id $id"
echo "before $(ask --json "$(echo "$id" | cut -c 1-12)")"
ask "$(podman inspect -f '{{.State.Pid}}' "$id")" | tee /advice
eval "$(grep '^  podman update' /advice)"
sleep 2
echo "after $(ask --json "podman:$(echo "$id" | cut -c 1-12)")"
echo "cpu.max $(cat /sys/fs/cgroup/libpod_parent/libpod-"$id"/cpu.max)"
"""
FILES = {
    "/etc/containers/containers.conf": '[containers]\nnetns = "host"\ndefault_ulimits = []\n'
    '[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\nruntime = "crun"\n',
    "/etc/containers/storage.conf": '[storage]\ndriver = "vfs"\nrunroot = "/run/storage"\n'
    'graphroot = "/var/lib/storage"\n',
    "/etc/passwd": "root:x:0:0::/:/bin/sh\n", "/etc/group": "root:x:0:\n", "/etc/hosts": "",
    "/etc/resolv.conf": ""}


def test_the_printed_command_ends_the_throttling(node):
    root = system_root(["podman", "crun", "busybox-static", "libbpf1", "libmicrohttpd12",
                        "libcurl4", "libjansson4", "libncursesw6", "libsqlite3-0"], NATIVE)
    image = Image(root)
    for name in ("podman", "crun", "conmon"):
        image.add_program(image.find(name, "usr/bin"), f"/usr/bin/{name}")
    image.add_program(BINARY, "/usr/bin/stallsplit")
    for place, text in FILES.items():
        image.add_text(place, text, 0o644)
    lines = []
    status = boot(kernel("6.12"), image, SCRIPT, Machine(1, 1024, time_limit=300), lines.append)
    output = "\n".join(lines)
    note(output)
    equal("the guest's status", status, 0)
    said = dict(re.findall(r"^(id|before|after|cpu.max) (.*)", output, re.M))
    [before], [after] = (json.loads(said[when])["workloads"] for when in ("before", "after"))
    contains("its cgroup", before["cgroup"], said["id"])
    near("throttled, at 0.2 cores", before["throttled"], 0.8, 0.1)
    quota, period = map(int, said["cpu.max"].split())
    near("the kernel's new limit", quota / period,
         float(re.search(r"update --cpus (\S+)", output)[1]), 1e-6)
    at_most("throttled afterwards", after["throttled"], max(0, 1 - quota / period) + 0.1)
