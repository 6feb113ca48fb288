"""A running `stallsplit serve`."""
from __future__ import annotations

import http.client
import json
import re
import signal
import time
from typing import Any, Mapping, NamedTuple

from .cgroup import Cgroup
from .metrics import Page
from .process import Process
from .settings import Failure, scaled, wait_for

PAGE_LIFE = 0.1


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


def fetch(port: int, path: str, headers: Mapping[str, str] | None = None,
          method: str = "GET") -> Response:
    """Asks a server on loopback, whatever proxy the environment names."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=scaled(10))
    try:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())
    finally:
        connection.close()


def may_share_reading() -> bool:
    """An agent reads by itself at each whole second, and a request soon after gets that reading."""
    return time.time() % 1 < PAGE_LIFE


class Agent:
    def __init__(self, process: Process) -> None:
        self.process = process
        process.await_output("listening on http://", seconds=30)
        self.port = int(wait_for("the agent's port", lambda: re.search(
            r"listening on http://127\.0\.0\.1:(\d+)\D", process.stderr))[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self._last_page: Page | None = None
        # Among hundreds of culprits a victim forgets some, whose series then start again.
        self.may_forget_culprits = False
        # The shortest time that a Reading of this agent has taken.
        self.fastest_reading: float | None = None
        wait_for("the agent to be ready", lambda: self.get("/readyz").status == 200, seconds=30)

    def get(self, path: str, headers: Mapping[str, str] | None = None,
            method: str = "GET") -> Response:
        return fetch(self.port, path, headers, method)

    def _body(self, path: str) -> bytes:
        response = self.get(path)
        if response.status != 200:
            raise Failure(f"{path} answered {response.status}")
        return response.body

    def parse(self, body: bytes) -> Page:
        page = Page(body)
        if self._last_page:
            page.check_follows(self._last_page,
                               "blame_seconds_total" if self.may_forget_culprits else None)
        self._last_page = page
        return page

    def scrape(self) -> Page:
        """A page that may be 100 ms old."""
        return self.parse(self.page_body())

    def outlive_page(self) -> None:
        """A request right after this makes the agent take a reading."""
        self.page_body()
        time.sleep(PAGE_LIFE)
        while may_share_reading():
            time.sleep(PAGE_LIFE / 10)

    def page_body(self) -> bytes:
        return self._body("/metrics")

    def fresh(self) -> Page:
        """A page that includes everything before this call."""
        before = self.page_body()
        # Any two pages differ, at least in the agent's own CPU time.
        return self.parse(wait_for("a new page", lambda: (body := self.page_body()) != before
                                   and body or None, every=0.005))

    def snapshot(self) -> Any:
        return json.loads(self._body("/api/v1/snapshot").decode())

    def await_series(self, cgroup: Cgroup, seconds: float = 10) -> None:
        wait_for(f"time under {cgroup.labels}",
                 lambda: self.scrape().total("runnable_seconds_total", cgroup.labels), seconds)

    def check_survived(self) -> None:
        crashes = (signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV)
        if -(self.process.status or 0) in crashes:
            raise Failure(f"the agent crashed with status {self.process.status}")

    def stop(self, number: int = signal.SIGTERM) -> int:
        self.process.send(number)
        return self.process.wait(10)
