"""A real Prometheus on loopback that scrapes an agent."""
from __future__ import annotations

import json
import shutil
import socket
import time
from typing import Any, Mapping, Sequence
from urllib.parse import urlencode

from .agent import Agent, fetch
from .cgroup import Cgroup
from .measure import Times
from .node import Node
from .settings import Failure, wait_for


def program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise Failure(f"{name} is not installed: run `make packages-test`")
    return path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Prometheus:
    """The usual interval holds whole quota periods, and so does each rate."""

    def __init__(self, node: Node, agent: Agent, rule_files: Sequence[str] = (),
                 labels: Mapping[str, str] | None = None, interval: str = "200ms") -> None:
        self.port = free_port()
        self.folder = node.folder / f"server-{self.port}"
        self.folder.mkdir()
        self._start(node, rule_files, {"scrape_configs": [{
            "job_name": "stallsplit", "scrape_interval": interval, "honor_labels": True,
            "static_configs": [{"targets": [f"127.0.0.1:{agent.port}"], "labels": labels or {}}]}]})
        if interval == "200ms":
            self.await_scrapes(1, 0, 30)

    def _start(self, node: Node, rule_files: Sequence[str], settings: Mapping[str, Any]) -> None:
        (self.folder / "settings.yml").write_text(json.dumps({
            "global": {"evaluation_interval": "1s"}, "rule_files": rule_files, **settings}))
        node.spawn([program("prometheus"), f"--config.file={self.folder}/settings.yml",
                    f"--storage.tsdb.path={self.folder}/data",
                    f"--web.listen-address=127.0.0.1:{self.port}"]).await_output(
                        "Server is ready to receive web requests", 30)

    def await_scrapes(self, count: int, since: float, seconds: float) -> None:
        wait_for(f"{count} scrapes", lambda: count <= sum(
            moment > since and value == "1" for row in self.ask("query", query="up[1h]")["result"]
            for moment, value in row["values"]), seconds, every=0.2)

    def ask(self, route: str, **parameters: object) -> Any:
        """The `data` of the API's answer."""
        response = fetch(self.port, f"/api/v1/{route}?{urlencode(parameters)}")
        if response.status != 200:
            raise Failure(f"Prometheus answered {response.body!r} to {route} {parameters}")
        return json.loads(response.body)["data"]

    def query(self, expression: str, moment: float | None = None) -> list[float]:
        rows = self.ask("query", query=expression, time=moment or time.time())["result"]
        return [float(row["value"][1]) for row in rows]

    def rates(self, cgroup: Cgroup, seconds: int) -> Times:
        selector = ",".join(f'{name}="{value}"' for name, value in cgroup.labels.items())
        wait_for("the series", lambda: self.query(
            f"stallsplit_runnable_seconds_total{{{selector}}} > 0"), every=0.1)
        time.sleep(seconds)
        end = time.time()
        wait_for("a later scrape", lambda: self.query(f"timestamp(up) > {end}"), every=0.1)
        return Times(*(sum(self.query(
            f"rate(stallsplit_{state}_seconds_total{{{selector}}}[{seconds}s])", end))
            for state in Times._fields))


class VictoriaMetrics(Prometheus):
    """It has no rules of its own."""

    def _start(self, node: Node, rule_files: Sequence[str], settings: Mapping[str, Any]) -> None:
        (self.folder / "settings.yml").write_text(json.dumps(settings))
        node.spawn([program("victoria-metrics"), f"-promscrape.config={self.folder}/settings.yml",
                    f"-storageDataPath={self.folder}/data", "-search.latencyOffset=1ms",
                    "-search.disableCache", f"-httpListenAddr=127.0.0.1:{self.port}"]).await_output(
                        "starting http server", 30)

    def ask(self, route: str, **parameters: object) -> Any:
        wait_for("VictoriaMetrics to listen", self._flush)
        return super().ask(route, **parameters)

    def _flush(self) -> bool:
        try:
            return fetch(self.port, "/internal/force_flush").status == 200
        except ConnectionError:
            return False
