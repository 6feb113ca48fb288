"""Comparisons that name the figure, so that a failure can be read without the source."""
from __future__ import annotations

from .settings import TOLERANCE, Failure

# What the current test has compared so far. The runner shows it on failure, or when verbose.
figures: list[str] = []


class Skip(Exception):
    """This machine cannot show the scenario. The runner prints the reason."""


class Disturbed(Exception):
    """The kernel's counters show that other work spoiled the scenario. The runner starts again."""


class WrongFigure(Failure):
    """A measured number is off, which unlike other failures a disturbed CPU can explain."""


def note(text: str) -> None:
    if text not in figures:
        figures.append(text)


def _check(holds: bool, what: str, got: float, want: str) -> None:
    figures.append(f"{what} is {got:.4f}, want {want}")
    if not holds:
        raise WrongFigure(figures[-1])


def near(what: str, got: float, want: float, within: float = TOLERANCE) -> None:
    _check(abs(got - want) <= within, what, got, f"{want:.4f} within {within:.3g}")


def at_most(what: str, got: float, limit: float) -> None:
    _check(got <= limit, what, got, f"at most {limit:.4f}")


def at_least(what: str, got: float, limit: float) -> None:
    _check(got >= limit, what, got, f"at least {limit:.4f}")


def equal(what: str, got: object, want: object) -> None:
    if got != want:
        raise Failure(f"{what} is {got!r}, want {want!r}")


def contains(what: str, whole: str, part: str) -> None:
    if part not in whole:
        raise Failure(f"{what} lacks {part!r}: {whole[:2000]!r}")
