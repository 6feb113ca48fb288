"""A real API server with etcd, a scheduler and the DaemonSet controller, on loopback."""
import functools
import json
import secrets

from harness import Failure, wait_for
from tools import (CHART, HELM, KUBECONFIG, SCRATCH, TOOLS, attempt, certificate, free_ports, run,
                   start)

KUBECTL = TOOLS / "kubectl"
SERVER_NAME = "api.example"
TOKEN = secrets.token_hex(16)


def _operator_kind(kind):
    """Takes any fields. operator_check.mjs knows the Prometheus Operator's own."""
    plural, group = kind.lower() + "s", "monitoring.coreos.com"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}"},
            "spec": {"group": group, "scope": "Namespaced",
                     "names": {"kind": kind, "plural": plural},
                     "versions": [{"name": "v1", "served": True, "storage": True,
                                   "schema": {"openAPIV3Schema": schema}}]}}


def _write_kubeconfig(port, authority):
    KUBECONFIG.write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "users": [{"name": "test", "user": {"token": TOKEN}}],
        "clusters": [{"name": "test", "cluster": {
            "server": f"https://127.0.0.1:{port}", "tls-server-name": SERVER_NAME,
            "certificate-authority": str(authority)}}]}))
    KUBECONFIG.chmod(0o600)


@functools.lru_cache(maxsize=None)
def _start():
    client, peer, port = free_ports(3)
    public, private = certificate(SERVER_NAME)
    store = f"http://127.0.0.1:{client}"
    _write_kubeconfig(port, public)
    (SCRATCH / "tokens").write_text(f"{TOKEN},admin,admin,system:masters\n")
    start("etcd", TOOLS / "etcd", f"--data-dir={SCRATCH}/store", f"--listen-client-urls={store}",
          f"--advertise-client-urls={store}", f"--listen-peer-urls=http://127.0.0.1:{peer}")
    server = start(
        "api", TOOLS / "kube-apiserver", f"--etcd-servers={store}", f"--secure-port={port}",
        "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--authorization-mode=RBAC",
        "--kubelet-preferred-address-types=Hostname",
        "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
        f"--tls-cert-file={public}", f"--tls-private-key-file={private}", "--allow-privileged",
        f"--token-auth-file={SCRATCH}/tokens", f"--service-account-key-file={public}",
        f"--service-account-signing-key-file={private}", "--service-account-issuer=test")

    def is_ready():
        if server.status is not None:
            raise Failure(f"the API server ended: {server.stderr[-2000:]}")
        return attempt(KUBECTL, "get", "--raw=/readyz").returncode == 0

    wait_for("the API server", is_ready, 20, every=0.5)
    shared = f"--kubeconfig={KUBECONFIG}", "--secure-port=0", "--leader-elect=false"
    start("controllers", TOOLS / "kube-controller-manager", *shared,
          "--controllers=daemonset,serviceaccount,resourcequota")
    start("scheduler", TOOLS / "kube-scheduler", *shared)
    for kind in ("PodMonitor", "PrometheusRule"):
        run(KUBECTL, "create", "-f-", text=json.dumps(_operator_kind(kind)))
    run(KUBECTL, "wait", "--for=condition=Established", "crd", "--all")


def kubectl(*words, text=""):
    _start()
    return run(KUBECTL, *words, text=text)


def create(thing):
    kubectl("create", "-f-", text=json.dumps(thing))


def get(namespace, kinds, *words):
    return json.loads(kubectl("get", kinds, "-n", namespace, "-ojson", *words))["items"]


def install(namespace, release, values):
    _start()
    return run(HELM, "install", release, CHART, "-n", namespace, "--create-namespace", "--values=-",
               text=json.dumps(values))


def parse(text):
    """The objects in a YAML text, as they are written."""
    stream = kubectl("create", "--dry-run=client", "--validate=false", "-ojson", "-f-", text=text)
    return json.loads("[" + stream.replace("}\n{", "},{") + "]")
