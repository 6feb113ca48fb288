"""A cluster in mid-upgrade has agents and commands of the last release and of this build."""
import json
import re
import shutil
import subprocess
from pathlib import Path

from harness import (BINARY, LEEWAY, REPOSITORY, Agent, Failure, Skip, contains, equal, near,
                     wait_for)
from scenarios import container, start_rival
from test_cli import check_refusal, run


def released_binary():
    commit = re.search(r"RELEASE_COMMIT := (\w+)",
                       (REPOSITORY / "tests/live/release.mk").read_text())[1]
    path = Path(BINARY).parent / f"release-{commit}/build/stallsplit"
    if path.exists():
        return str(path)
    if not shutil.which("git") or subprocess.run(
            ["git", "-C", REPOSITORY, "cat-file", "-e", commit + "^{commit}"],
            capture_output=True, check=False).returncode:
        raise Skip(f"git finds no commit {commit} in this checkout")
    raise Failure(f"{path} is not built: run `make test-release-build`")


def start_both(node, release):
    """On load that gives series to the metrics of limits, findings, blame and reserved CPUs."""
    node.need_cpus(2)
    flags = ("--histograms", "--reserved-cpus", str(node.home_cpu))
    _, *arguments = node.command("serve", "--listen=127.0.0.1:0", *flags)
    # Stolen time gets its metric only once there has been some, so this build must see it all.
    new = node.agent(*flags)
    agents = Agent(node.spawn([release, *arguments])), new
    app = container(node, "app")
    start_rival(node)
    app.start("spin")
    app.set_limit(0.2)
    for agent in agents:
        agent.await_series(app)
    return app, agents


def members(value, path=""):
    if isinstance(value, dict):
        return {path}.union(*(members(inner, f"{path}.{key}") for key, inner in value.items()))
    return {path}.union(*(members(inner, path) for inner in value if inner)
                        if isinstance(value, list) else ())


def ask(node, binary, agent):
    """Starts top and explain."""
    return [node.spawn([binary, *words, "--json", "--url", agent.url]) for words in (
        ("top", "--count=1", "--interval=3", "--namespace=test"),
        ("explain", "test/app", "--window=3"))]


def reading_of(process):
    equal(f"the outcome of {process.command}", (process.wait(), process.stderr), (0, ""))
    reading = json.loads(process.stdout)
    [row] = [row for row in reading["workloads"] if row["pod"] == "app"]
    equal("the row", (row["verdict"], row["limit_cores"], row["culprits"][0]["pod"]),
          ("both", 0.2, "rival"))
    near("all states", row["runnable"], 1)
    near("running", row["running"], 0.2, LEEWAY)
    return reading


def test_each_reads_the_others_agent(node):
    release = released_binary()
    _, (old, new) = start_both(node, release)
    pairs = ((release, new), (BINARY, old))
    with node.watching():
        asked = [ask(node, binary, agent) for binary, agent in pairs]
        for processes in asked:
            for process in processes:
                process.wait()
    for by_release, by_this in zip(*asked):
        equal("members of the JSON that are gone",
              members(reading_of(by_release)) - members(reading_of(by_this)), set())
    for binary, agent in pairs:
        wait_for("check's window", lambda agent=agent: agent.snapshot()["uptime_seconds"] > 10, 20,
                 every=0.5)
        for threshold, status, word in (("1", 0, "fine: "), ("0", 1, "contended: ")):
            done = node.run([binary, "check", "--url", agent.url, "--window=10s",
                             "--threshold", threshold])
            equal(f"the status of {done.command}", (done.status, done.stderr), (status, ""))
            contains("its line", done.stdout, word)


def test_abbreviations_keep_their_meaning():
    release = released_binary()
    for command in ("serve", "top", "explain", "check", "doctor", "pack"):
        names = re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", subprocess.check_output(
            [release, command, "--help"], text=True), re.M)
        contains(f"the options of {command}", names, "--verbose")
        for name in names:
            shortest = next(name[:end] for end in range(3, len(name) + 1) if name[:end] == name
                            or sum(other.startswith(name[:end]) for other in names) == 1)
            check_refusal(run(command, "operand", f"{shortest}="), 3 if command == "check" else 2,
                          f"for {name}:")


def interface_of(page):
    """Each metric with its type, its sets of labels, and the label values that are fixed."""
    found = {f"{name} is a {kind}" for name, kind in page.types.items()}
    for name, family in page.samples.items():
        found |= {f"{name} has {sorted(dict(labels))}" for labels in family}
    for name, label in (("lost_events_total", "reason"), ("bpf_map_entries", "map"),
                        ("bpf_map_max_entries", "map"), ("bpf_map_memory_bytes", "map"),
                        ("contention_seconds_total", "source")):
        found |= {f"{name} has {label}={labels[label]}" for labels, _ in page.select(name)}
    return found


def test_no_metric_is_gone(node):
    app, agents = start_both(node, released_binary())
    for agent in agents:
        for name in ("finding", "suggested_limit_cores"):
            wait_for(name, lambda agent=agent, name=name: agent.scrape().select(name, app.labels),
                     20, every=0.2)
    released, present = (interface_of(agent.fresh()) for agent in agents)
    equal("what is gone", sorted(released - present), [])
