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


class Prometheus:
    def __init__(self, node: Node, agent: Agent, rule_files: Sequence[str] = (),
                 labels: Mapping[str, str] | None = None) -> None:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        settings = node.folder / "prometheus.yml"
        # The interval holds whole quota periods, and so does each rate.
        settings.write_text(json.dumps({
            "global": {"evaluation_interval": "1s"}, "rule_files": rule_files,
            "scrape_configs": [{
                "job_name": "stallsplit", "scrape_interval": "200ms", "honor_labels": True,
                "static_configs": [{"targets": [f"127.0.0.1:{agent.port}"],
                                    "labels": labels or {}}]}]}))
        node.spawn([program("prometheus"), f"--config.file={settings}",
                    f"--storage.tsdb.path={node.folder}/data",
                    f"--web.listen-address=127.0.0.1:{self.port}"]).await_output(
                        "Server is ready to receive web requests", 30)
        wait_for("the first scrape", lambda: self.query("up == 1"), 30, every=0.2)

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
