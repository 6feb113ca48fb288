"""`pack` gives each fault of Prometheus's its own line, and no plan."""
import contextlib
import http.server
import json
import math
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from harness import contains, equal
from harness.prometheus import free_port, program
from harness.simulated import Cluster, pack, prometheus_with
from test_cli import check_refusal


def one_node(name, without=None, **node):
    cluster = Cluster(name)
    cluster.node("a", **node)
    cluster.pod("a", "app", 1, span=node.get("span", (0, 1)))
    cluster.series = [series for series in cluster.series if series[0] != without]
    return cluster


@contextlib.contextmanager
def front(answer, certificate=None):
    """A server on loopback. answer(request) gives the status and the body."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answer(self)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_usage():
    url = f"http://127.0.0.1:{free_port()}"
    for option in ("--target=0", "--target=70", "--threshold=2", "--window=0", "--selector=a=b"):
        check_refusal(pack(url, option), 2, option.partition("=")[0])
    check_refusal(pack(url), 1, "cannot reach", "check --prometheus")


def test_faults_in_the_data():
    clusters = [one_node("nan", daemons=math.nan), one_node("young", span=(0.5, 1)),
                one_node("no-pods", "kube_pod_info"),
                one_node("no-use", "stallsplit_running_seconds_total")]
    with prometheus_with(clusters) as url:
        for selector, *parts in (
                ('cluster="nan"', "gave NaN for stallsplit_running_seconds_total", '"node":"a"'),
                ('cluster="young"', "% of the window", "shorter --window"),
                ('cluster="no-pods"', "too little of kube_pod_info"),
                ('cluster="no-use"', "too little of stallsplit_running_seconds_total"),
                ('cluster="other"', "no current stallsplit series that --selector matches"),
                ('cluster=="a"', "with an error (bad_data", "parse error")):
            check_refusal(pack(url, f"--selector={selector}"), 1, *parts)
        check_refusal(pack(url), 1, "holds 4 clusters", "--selector")
        check_refusal(pack(f"{url}/wrong"), 1, "HTTP status 404")


def test_faults_in_the_answer():
    empty = {"status": "success", "data": {"resultType": "vector", "result": []}}
    for status, body, part in (
            (200, empty, "no current stallsplit series: have it scrape the agents"),
            (200, {**empty, "warnings": ["store 2\nis down"]}, "partial data"),
            (200, {**empty, "isPartial": True}, "partial data"),
            (503, {"status": "error", "errorType": "timeout", "error": "too slow"}, "too slow"),
            (401, {"status": "error", "error": "no"}, "credentials"),
            (502, "Bad Gateway", "HTTP status 502"),
            (200, "<html>", "not from Prometheus's query API"),
            (200, {**empty, "data": {"resultType": "vector", "result": [{}]}}, "query API")):
        with front(lambda _: (status, json.dumps(body).encode())) as url:
            check_refusal(pack(url), 1, part)


def test_token_and_authority():
    with tempfile.TemporaryDirectory() as folder, prometheus_with([one_node("one")]) as behind:
        def answer(request):
            if request.headers["Authorization"] != "Bearer right":
                return 401, b"Unauthorized"
            with build_opener(ProxyHandler({})).open(behind + request.path) as response:
                return 200, response.read()

        token, certificate = Path(folder, "token"), Path(folder, "server.pem")
        subprocess.run([program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                        "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate,
                        "-keyout", certificate.with_suffix(".key")],
                       capture_output=True, check=True)
        options = (f"--token-file={token}", f"--ca-file={certificate}")
        with front(answer, certificate) as url:
            check_refusal(pack(url, *options), 1, "cannot read the token file")
            token.write_text("wrong\n")
            check_refusal(pack(url, *options), 1, "HTTP status 401", "credentials")
            token.write_text("right\r\n")
            check_refusal(pack(url, options[0]), 1, "cannot trust")
            done = pack(url, *options)
    equal("the outcome", (done.returncode, done.stderr), (0, ""))
    contains("the plan", done.stdout, "0 of 1 node could be emptied")
