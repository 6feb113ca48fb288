"""Requests that arrive at random whatever the server does, and how long they then take."""
import collections
import math
import random
import selectors
import socket
import threading
import time

from harness import Failure


class OpenLoop:
    """A pool of connections. A request is `steps`: messages, each with the end of its reply.

    Latency counts from a request's arrival, so it includes the wait for a free connection.
    """

    def __init__(self, node, connect, steps, connections):
        self.steps, self.rate = steps, 0
        self._selector = selectors.SelectSelector()
        self._free = collections.deque(connect() for _ in range(connections))
        self._sockets = list(self._free)
        self._lock = threading.Lock()
        self._queue = collections.deque()
        self._error = None
        self._is_over = False
        self.restart()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()
        node.on_close(self.stop)

    def stop(self):
        self._is_over = True
        self._thread.join()
        for each in self._sockets:
            each.close()

    def restart(self, seed=1):
        """Drops the backlog and the figures. The same seed gives the same arrivals again."""
        with self._lock:
            self._queue.clear()
            self._random = random.Random(seed)
            self._began = self._next = time.monotonic()
            self._latencies = []

    @property
    def served(self):
        return len(self._latencies)

    def p99(self):
        """Since the restart. A request that still waits counts with its wait so far."""
        if self._error:
            raise Failure(f"the load has stopped: {self._error!r}")
        with self._lock:
            now = time.monotonic()
            times = sorted([*self._latencies, *(now - arrival for arrival in self._queue)])
        return times[math.ceil(0.99 * len(times)) - 1]

    def _send(self, connection, arrival, step):
        connection.sendall(self.steps[step][0])
        self._selector.register(connection, selectors.EVENT_READ, (arrival, step, bytearray()))

    def _receive(self, connection, arrival, step, tail):
        if not (data := connection.recv(1 << 20)):
            raise ConnectionError("the server closed a connection")
        tail[:] = (tail + data[-16:])[-16:]
        if not tail.endswith(self.steps[step][1]):
            return
        self._selector.unregister(connection)
        if step + 1 < len(self.steps):
            self._send(connection, arrival, step + 1)
            return
        self._free.append(connection)
        if arrival >= self._began:
            self._latencies.append(time.monotonic() - arrival)

    def _turn(self):
        pause = min(max(self._next - time.monotonic(), 0), 0.01) if self.rate else 0.01
        events = self._selector.select(pause)
        with self._lock:
            for key, _ in events:
                self._receive(key.fileobj, *key.data)
            while self.rate and self._next <= time.monotonic():
                self._queue.append(self._next)
                self._next += self._random.expovariate(self.rate)
            while self._queue and self._free:
                self._send(self._free.popleft(), self._queue.popleft(), 0)

    def _run(self):
        try:
            while not self._is_over:
                self._turn()
        except OSError as error:
            self._error = error


def connect_to(address):
    if isinstance(address, int):
        connection = socket.create_connection(("127.0.0.1", address))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    else:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(address))
    return connection
