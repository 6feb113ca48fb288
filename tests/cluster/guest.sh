#!/bin/sh
# The guest's script: a node with containerd and a kubelet, which runs the pods in /pods.
# Each result is printed in base64, on lines that start with @NAME.
set -eu
# An emulated scrape can wait a third of a second for its reading.
WINDOW=20

report() {
    base64 | sed "s/^/@$1 /"
}

# shellcheck source=/dev/null
. /node.sh

pods() {
    wget -qO- http://127.0.0.1:10255/pods
}

# The kubelet gives each pod a condition named Ready, which waits for its probes.
await_pods() {
    for _ in $(seq 30); do
        ready=$(pods 2>/dev/null | grep -o '"type":"Ready","status":"True"' | wc -l)
        [ "$ready" != "$(find /pods -type f | wc -l)" ] || return 0
        kill -0 "$kubelet"
        sleep 2
    done
    return 1
}

container_of() {
    basename "$(find /var/log/containers -name "$1-node-1_*")" .log | sed 's/.*-//'
}

# What kubectl exec does.
inside() {
    container=$(container_of "$1")
    shift
    ctr -n k8s.io task exec --exec-id "$(cat /proc/sys/kernel/random/uuid)" "$container" "$@" </dev/null 2>&1 ||
        echo "status $?"
}

address_of() {
    pods | sed 's/{"metadata":/\n/g' | grep "^{\"name\":\"$1-node-1\"" |
        sed 's/.*"podIP":"\([^"]*\)".*/\1/'
}

# The figures are of the moment of the request, however long the page then takes.
scrape() {
    cut -d ' ' -f 1 /proc/uptime >"/tmp/$1-time"
    wget -qO "/tmp/$1" "http://$address:14205/metrics"
}

kubelet --config /etc/kubelet.json --node-ip 192.0.2.1 >/var/log/kubelet.log 2>&1 &
kubelet=$!
echo "the images are imported"
await_pods
echo "the pods are ready"

address=$(address_of plain)
inside plain stallsplit top --json --count 1 --interval 0.2 | report plain-top
inside secured stallsplit top --json --count 1 --interval 0.2 | report secured-top
inside secured stallsplit top --json --count 1 --token-file /etc/hostname | report wrong-token
{ wget -qO- "http://$(address_of secured):14205/healthz" 2>/dev/null || echo refused; } | report no-tls

touch /signals/spin
inside plain stallsplit explain cart-node-1 --json --window 3 | report explained
inside secured stallsplit trace cart-node-1 --window 0.5 --output - | report traced
scrape before
sleep $WINDOW
scrape after
rm /signals/spin

for name in before before-time after after-time; do
    report $name </tmp/$name
done
pods | report pods
report borrower <"$(find /var/log/containers -name 'borrower-*_user-*')"
report plain-log <"$(find /var/log/containers -name 'plain-*')"
report memory <"$(find /sys/fs/cgroup -name "$(container_of plain)")/memory.current"
trap - EXIT
