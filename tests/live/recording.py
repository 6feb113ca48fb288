"""What the tests of processes and threads share."""
import json
import os
import time
import urllib.parse

from harness import TOLERANCE, WORKLOAD, equal, near

STATES = ("running", "stolen", "throttled", "contention", "wakeup")
# Quotes, a format, an escape, a C1 control and a character cut short, in the kernel's 15 bytes.
HOSTILE = b'"\\%n\x1b[2J\n\xc2\x9b<b>\xe2'
HOSTILE_SHOWN = '"\\%n\\x1b[2J\\x0a\\xc2\\x9b<b>\\xe2'


def start_named(cgroup, name, mode, **options):
    """The kernel names a process after the file that was run."""
    link = os.path.join(os.fsencode(cgroup.node.folder), os.fsencode(name))
    if not os.path.lexists(link):
        os.symlink(os.fsencode(WORKLOAD), link)
    process = cgroup.launch(os.fsdecode(link), mode,
                            *(f"--{key}={value}" for key, value in options.items()))
    process.await_output("ready\n")
    return process


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


def check_adds_up(row):
    """Within 1% of the workload's time, and its threads to their process exactly."""
    for state in STATES:
        counted = sum(row[state].values()) if state == "contention" else row[state] or 0
        near(f"the processes' {state}", sum(process[state] for process in row["processes"]),
             counted, TOLERANCE * row["runnable"])
        for process in row["processes"]:
            equal(f"whether the threads of {process['name']} make up its {state}",
                  abs(sum(each[state] for each in process["threads"]) - process[state]) < 1e-6,
                  True)


class Watch:
    """A reader of /api/v1/threads."""

    def __init__(self, agent, pod, **query):
        self.agent = agent
        (group,) = (each["serial"] for each in agent.snapshot()["groups"] if each["pod"] == pod)
        self.query = {"reader": int.from_bytes(os.urandom(8), "big"), "group": group, **query}

    def path(self, **more):
        return "/api/v1/threads?" + urllib.parse.urlencode({**self.query, **more})

    def report(self, **more):
        """Up to a reading that is taken now."""
        self.agent.outlive_page()
        self.agent.snapshot()
        self.time = time.monotonic()
        response = self.agent.get(self.path(**more))
        equal("the report's status", response.status, 200)
        return json.loads(response.body)
