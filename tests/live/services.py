"""Real services from Debian's packages, on loopback or a socket file, and open-loop load."""
import glob
import shutil
import socket
import struct
import time
from pathlib import Path

from harness import Failure, wait_for
from harness.agent import fetch
from open_loop import OpenLoop, connect_to
from test_prometheus import program

NGINX_CONF = """
daemon off; user root; worker_processes {workers}; pid {folder}/pid; error_log stderr;
events {{}}
http {{
    access_log off; gzip on; gzip_types *; gzip_comp_level 9;
    keepalive_requests 1000000;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{ listen 127.0.0.1:{port} reuseport; root {folder}; }}
}}
"""
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=KILL"]


def start_nginx(node, app, workers=1, cpus=None):
    """Returns its port. It compresses /page anew for each request."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    (node.folder / "page").write_text(" ".join(str(n * n % 9973) for n in range(20000)))
    conf = node.folder / "nginx.conf"
    conf.write_text(NGINX_CONF.format(folder=node.folder, port=port, workers=workers))
    app.launch(program("nginx"), "-e", "stderr", "-c", str(conf), cpus=cpus)

    def serves():
        try:
            return fetch(port, "/page").status == 200
        except ConnectionError:
            return False

    wait_for("nginx to serve", serves)
    return port


def start_redis(node, app):
    """Returns the path of its socket."""
    path = node.folder / "redis.sock"
    server = app.launch(program("redis-server"), "--port", "0", "--unixsocket", str(path), "--dir",
                        str(node.folder), "--save", "", "--enable-debug-command", "yes")
    server.await_output("to accept connections")
    return path


def start_xz(cgroup):
    cgroup.launch("sh", "-c", f"exec {program('xz')} -T1 < /dev/urandom > /dev/null")


def loaded_nginx(node, app):
    port = start_nginx(node, app)
    request = b"GET /page HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: gzip\r\n\r\n"
    return OpenLoop(node, lambda: connect_to(port), [(request, b"\r\n0\r\n\r\n")], 8)


def loaded_redis(node, app):
    path = start_redis(node, app)
    request = b'EVAL "for i = 1, 300 do redis.call(\'incr\', \'visits\') end return 7" 0\r\n'
    return OpenLoop(node, lambda: connect_to(path), [(request, b":7\r\n")], 16)


def loaded_jvm(node, app):
    java = app.launch(program("java"), "-XX:-UsePerfData",
                      str(Path(__file__).with_name("Service.java")))
    java.await_output("ready\n", seconds=60)
    return OpenLoop(node, lambda: connect_to(int(java.figure("port"))), [(b"?", b"\n")], 4)


def loaded_postgres(node, app):
    """Each request is a transaction of three round trips."""
    programs = sorted(glob.glob("/usr/lib/postgresql/*/bin"))
    if not programs:
        raise Failure("PostgreSQL is not installed")
    data = node.folder / "postgres"
    data.mkdir()
    shutil.chown(data, "nobody")
    node.folder.chmod(0o711)
    made = node.run([*AS_NOBODY, f"{programs[-1]}/initdb", "-N", "-Atrust", "-Utest", str(data)])
    if made.status != 0:
        raise Failure(f"initdb failed: {made.stderr}")
    app.launch(*AS_NOBODY, f"{programs[-1]}/postgres", "-D", str(data), "-k", str(data), "-h", "",
               "-F", "-c", "jit=off", "-c", "shared_buffers=8MB",
               "-c", "dynamic_shared_memory_type=mmap").await_output("ready to accept connections")

    def message(kind, body):
        return kind + struct.pack("!I", len(body) + 4) + body

    def connect():
        connection, reply = connect_to(data / ".s.PGSQL.5432"), b""
        connection.sendall(message(b"", b"\0\3\0\0user\0test\0database\0postgres\0\0"))
        while not reply.endswith(message(b"Z", b"I")):
            if not (more := connection.recv(4096)):
                raise Failure(f"PostgreSQL refused: {reply!r}")
            reply += more
        return connection

    return OpenLoop(node, connect, [
        (message(b"Q", query + b"\0"), message(b"Z", state)) for query, state in (
            (b"BEGIN", b"T"), (b"SELECT sum(n) FROM generate_series(1, 15000) n", b"T"),
            (b"COMMIT", b"I"))], 8)


SERVICES = {"nginx": loaded_nginx, "postgres": loaded_postgres, "redis": loaded_redis,
            "jvm": loaded_jvm}


def steady_load(node, app, service, cores):
    """Starts a service, with the rate of requests at which the kernel charges it `cores`."""
    load = SERVICES[service](node, app)
    load.rate = 40
    for seconds in (2, 2, 1) if service == "jvm" else (0.5, 1):
        load.restart()
        before = app.usage()
        time.sleep(seconds)
        load.rate = cores * load.served / (app.usage() - before)
    load.restart()
    return load
