"""The dashboards and rules, as they are shipped."""
import json
import re

from harness import REPOSITORY

FOLDER = REPOSITORY / "dashboards"
ALERTS = FOLDER / "rules/alerts.yaml"
DESCHEDULER = REPOSITORY / "deploy/descheduler"
RULE_FILES = [str(path) for path in (
    FOLDER / "rules/recording.yaml", ALERTS, DESCHEDULER / "rules.yaml")]
BOARDS = {name: json.loads((FOLDER / f"{name}.json").read_text())
          for name in ("cluster", "node", "pod")}


def panels(board):
    return [panel for top in board["panels"] for panel in top.get("panels", [top])]


def fill(text, **values):
    """Replaces the variables, by default with the recording's."""
    values = {"node": "ip-10-42-17-203.eu-west-1.compute.internal", "namespace": "payments-prod",
              "pod": "checkout-7d9f8b6c5-x2k4q", "container": "nginx", **values}
    return re.sub(r"\$([a-z_]+)", lambda match: values[match[1]], text)


def alerts():
    """Each alert's name, and the fields of one line that follow it."""
    blocks = re.split(r"- alert: (\w+)\n", ALERTS.read_text())[1:]
    return {name: dict(re.findall(r"^ +(severity|summary|runbook): (.+)$", body, re.M))
            for name, body in zip(blocks[::2], blocks[1::2])}


def policy(pattern):
    return re.search(pattern, (DESCHEDULER / "policy.yaml").read_text())[1]
