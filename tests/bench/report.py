"""How the benchmark prints its figures."""
from __future__ import annotations

from statistics import median
from typing import NamedTuple, Sequence

from harness import Agent
from harness.metrics import Page


class Target(NamedTuple):
    goal: float
    ceiling: float


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, then the lowest and the highest."""
    middle, low, high = (f"{pick(values):.{digits}f}" for pick in (median, min, max))
    return f"{middle} ({low}{' to ' if min(values) < 0 else '-'}{high})"


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for name, *cells in rows:
        print("   ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    print()


def _verdict(value: float, bound: float, unit: str) -> str:
    return f"{bound:g}{unit}: {'met' if value <= bound else 'MISSED'}"


def print_target(what: str, value: float, ceiling: float, unit: str = "") -> None:
    print(f"{what}: {value:.3f}{unit} (at most {_verdict(value, ceiling, unit)})", flush=True)


def print_goal(what: str, value: float, target: Target, unit: str = "") -> None:
    print(f"{what}: {value:.3f}{unit} (goal {_verdict(value, target.goal, unit)}; "
          f"ceiling {_verdict(value, target.ceiling, unit)})", flush=True)


def lost_events(agent: Agent | None) -> dict[str, float]:
    series = agent.scrape().select("lost_events_total") if agent else []
    return {labels["reason"]: count for labels, count in series}


def print_most_lost(turns: Sequence[dict[str, float]]) -> None:
    """Work that was dropped costs nothing, so the figures are fair only while these stay small."""
    for reason in sorted(set().union(*turns)):
        if most := max(lost.get(reason, 0) for lost in turns):
            print(f"most events lost in a turn to {reason}: {most:.0f}")


def print_losses(page: Page) -> None:
    print_target("events lost for want of room", sum(
        count for labels, count in page.select("lost_events_total")
        if labels["reason"] != "missed_switch"), 0)
