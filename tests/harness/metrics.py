"""A strict reader of Prometheus's text format."""
from __future__ import annotations

import re
from typing import Mapping

from .settings import Failure

PREFIX = "stallsplit_"
LABEL = r'([a-zA-Z_]\w*)="((?:[^"\\\n]|\\[\\"n])*)"'
SAMPLE = re.compile(rf"(?P<name>[a-zA-Z_:][\w:]*)(?:\{{(?P<labels>(?:{LABEL},?)*)\}})?"
                    r" (?P<value>\S+)")


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], text)


class Page:
    """One scrape. Names are given without `stallsplit_`, and labels select by equality."""

    def __init__(self, body: bytes) -> None:
        self.text = body.decode()
        self.types: dict[str, str] = {}
        self.samples: dict[str, dict[frozenset[tuple[str, str]], float]] = {}
        if not self.text.endswith("\n"):
            raise Failure("the metrics page does not end with a newline")
        for line in self.text[:-1].split("\n"):
            if line.startswith("# TYPE "):
                _, _, name, kind = line.split(" ")
                if name in self.types:
                    raise Failure(f"{name} is declared twice")
                self.types[name] = kind
            elif line and not line.startswith("#"):
                self._add(line)

    def _add(self, line: str) -> None:
        match = SAMPLE.fullmatch(line)
        if not match:
            raise Failure(f"not a sample: {line!r}")
        pairs = re.findall(LABEL, match["labels"] or "")
        if len(dict(pairs)) != len(pairs):
            raise Failure(f"a label repeats: {line!r}")
        labels = frozenset((name, _unescape(value)) for name, value in pairs)
        family = self.samples.setdefault(match["name"], {})
        if labels in family:
            raise Failure(f"duplicate series: {line!r}")
        family[labels] = float(match["value"])

    def _kind(self, name: str) -> str:
        kind = self.types.get(name) or self.types.get(re.sub("_(bucket|sum|count)$", "", name))
        if not kind:
            raise Failure(f"{name} has no TYPE line")
        return kind

    def check_follows(self, earlier: Page, restarting: str | None = None) -> None:
        """No counter may fall, but for one whose name ends in `restarting`."""
        for name, family in self.samples.items():
            if self._kind(name) == "gauge" or restarting and name.endswith(restarting):
                continue
            for labels, value in family.items():
                before = earlier.samples.get(name, {}).get(labels, 0.0)
                if not value >= before:
                    raise Failure(f"{name}{dict(labels)} fell from {before} to {value}")

    def select(self, name: str, labels: Mapping[str, str] | None = None,
               **more: str) -> list[tuple[dict[str, str], float]]:
        wanted = {**(labels or {}), **more}.items()
        family = self.samples.get(PREFIX + name) or self.samples.get(name, {})
        return [(dict(found), value) for found, value in family.items()
                if found.issuperset(wanted)]

    def total(self, name: str, labels: Mapping[str, str] | None = None, **more: str) -> float:
        """The sum of the matching series, 0 if there are none."""
        return sum(value for _, value in self.select(name, labels, **more))

    def value(self, name: str, labels: Mapping[str, str] | None = None, **more: str) -> float:
        """The one matching series."""
        found = self.select(name, labels, **more)
        if len(found) != 1:
            raise Failure(f"{len(found)} series of {name} match {labels or ''} {more or ''}")
        return found[0][1]
