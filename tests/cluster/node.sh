#!/bin/sh
# The start of a guest's script, which leaves containerd running with the images in /images.
# runc cannot pivot away from the kernel's first root, but can from a mount of it.
if [ "${1:-}" != moved ]; then
    mkdir /moved
    mount --rbind / /moved
    cd /moved || exit
    mount --move . /
    exec chroot . sh /script moved
fi

explain_failure() {
    tail -n 25 /var/log/*.log /var/log/pods/*/*/*.log | cut -c 1-400
}

trap explain_failure EXIT
mkdir -p /var/lib /var/log /dev/pts /dev/shm /signals
mount --make-rshared /
mount -t tmpfs tmpfs /var/lib
mount -t cgroup2 cgroup2 /sys/fs/cgroup
hostname node-1
insmod /veth.ko
ip address add 192.0.2.1/32 dev lo

# The other CPUs are for the load.
taskset -pc 0 $$ >/dev/null
echo "booted Linux $(uname -r)"
containerd >/var/log/containerd.log 2>&1 &
for archive in /images/*; do
    ctr --connect-timeout 60s -n k8s.io images import --snapshotter native "$archive" >/dev/null
done
