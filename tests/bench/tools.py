"""The tools that are compared. Each is a context in which it watches the scheduler."""
from __future__ import annotations

import argparse
import contextlib
import os
import shutil
import time
from typing import Collection, ContextManager, Iterator, NamedTuple

from harness import BINARY, Agent, Failure, Node

from . import bpf

NOTHING, EMPTY, PEER = "no agent", "empty hooks", "runqlat"
OURS, OTHER = "stallsplit", "other build"
STARTUP_SECONDS = 4


class Running(NamedTuple):
    pid: int | None = None  # of the process that holds the BPF programs
    agent: Agent | None = None


@contextlib.contextmanager
def _empty_hooks(path: str) -> Iterator[Running]:
    with bpf.attached(path):
        yield Running(os.getpid())


def _await_steady_state(agent: Agent) -> None:
    """Older builds attach on_runtime for a moment. Where it has to stay, it is measured."""
    deadline = time.monotonic() + STARTUP_SECONDS
    while "on_runtime" in bpf.usage(agent.process.pid, only_linked=True):
        if time.monotonic() > deadline:
            return
        time.sleep(0.05)
        agent.scrape()


@contextlib.contextmanager
def _stallsplit(node: Node, binary: str) -> Iterator[Running]:
    _, *arguments = node.command("serve", "--listen", "127.0.0.1:0")
    agent = Agent(node.spawn([binary, *arguments]))
    agent.may_forget_culprits = True
    _await_steady_state(agent)
    yield Running(agent.process.pid, agent)
    agent.stop()


@contextlib.contextmanager
def _runqlat(node: Node) -> Iterator[Running]:
    path = shutil.which("runqlat") or shutil.which("runqlat", path="/usr/sbin")
    if not path:
        raise Failure("runqlat is missing: install libbpf-tools")
    process = node.spawn(["stdbuf", "-oL", path])
    process.await_output("Tracing")
    yield Running(process.pid)
    process.kill()


def in_turn(node: Node, options: argparse.Namespace,
            without: Collection[str] = ()) -> Iterator[tuple[str, ContextManager[Running]]]:
    """Every tool once a round. The order rotates, so that none always comes at the same point."""
    starts = {
        NOTHING: lambda: contextlib.nullcontext(Running()),
        EMPTY: None if options.quick else lambda: _empty_hooks(options.empty_hooks),
        OURS: lambda: _stallsplit(node, BINARY),
        OTHER: (lambda: _stallsplit(node, options.against)) if options.against else None,
        PEER: lambda: _runqlat(node),
    }
    order = [(name, start) for name, start in starts.items() if start and name not in without]
    for _ in range(options.rounds):
        for name, start in order:
            yield name, start()
        order.append(order.pop(0))
