"""Files that a release wrote open for ever. The figures are those of the load that made them."""
import json

from harness import LEEWAY, REPOSITORY, contains, equal, near
from past import ask, lines_of, seconds_of

# nginx at 0.3 cores, beside a spinner with a limit of 0.2; a cron pod ran xz for 4 s and ended.
VERSION_1 = ("--from", REPOSITORY / "tests/stored/history-1.db")
VICTIM = "payments-prod/checkout-7d9f8b6c5-x2k4q"


def test_version_1(node):
    [incident] = lines_of(node, "incidents", VICTIM, *VERSION_1)
    culprit = incident["culprits"][0]
    equal("both sides", (incident["processes"][0]["name"], culprit["namespace"],
                         culprit["processes"][0]["name"]), ("nginx", "data-platform", "xz"))
    near("its contention", incident["contention"]["neighbor"], 3.8, 0.6)
    readings = lines_of(node, "top", "--namespace=batch", *VERSION_1)
    times = [seconds_of(each["time"]) for each in readings]
    equal("the steps", {b - a for a, b in zip(times[1:], times[2:])}, {1})
    [row] = lines_of(node, "explain", "batch/encode", *VERSION_1)[0]["workloads"]
    equal("the limited pod", (row["verdict"], row["limit_cores"]), ("throttled", 0.2))
    near("its running", row["running"], 0.2, LEEWAY)
    contains("the advice", ask(node, "explain", VICTIM, *VERSION_1).stdout, "Suggested request")
    contains("the ended pod", ask(node, "explain", culprit["pod"], *VERSION_1).stdout,
             "held others")
    events = json.loads(ask(node, "trace", VICTIM, "-o-", *VERSION_1).stdout)["traceEvents"]
    equal("the timeline's states", {"running", "contention"} - {each["name"] for each in events},
          set())
