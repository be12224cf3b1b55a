"""A measure over a stream's last runs, ready to draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from validated.history.past import RUNS_FOR_THE_USUAL, PastStream

RUNS_DRAWN = 8


class Mark(NamedTuple):
    started_at: str
    value: float
    status: str


@dataclass(frozen=True)
class Trend:
    marks: list[Mark]  # the last is this run's
    is_share: bool
    usual: tuple[float, float]  # the range of the middle of the earlier runs

    @property
    def is_flat(self) -> bool:
        return len({mark.value for mark in self.marks}) == 1

    @property
    def direction(self) -> str:
        """Where this run lies against the usual range: above, below or within."""
        now, (low, high) = self.marks[-1].value, self.usual
        slack = max(0.1 * max(abs(low), abs(high)), 0.005 * self.is_share)
        return "above" if now > high + slack else "below" if now < low - slack else "within"

    def height(self, value: float) -> float:
        """As a share of the chart's, which starts at zero unless some value is below."""
        values = [0, *(mark.value for mark in self.marks), *self.usual]
        return (value - min(values)) / (max(values) - min(values) or 1)


@dataclass(frozen=True)
class Trends:
    series: Sequence[PastStream]  # with this run's at the end

    def volume(self) -> Trend | None:
        return self._of(lambda one: one.received, False, lambda one: "passed" if one.is_good else "failed")

    def rejects(self) -> Trend | None:
        return self._of(lambda one: one.rejected / one.received if one.received else None, True, lambda _: "rejected")

    def fault(self, key: str) -> Trend | None:
        def share(one: PastStream) -> float | None:
            return one.faults.get(key, 0) / one.received if one.received and (one.columns or one.faults) else None

        return self._of(share, True, lambda _: "rejected")

    def rule(self, key: str) -> Trend | None:
        """The share of rows that broke a rule or, if it counts none, what it observed."""
        is_share = bool(self.series) and key in self.series[-1].rules and self.series[-1].rules[key].share is not None

        def value(one: PastStream) -> float | None:
            return _number(rule.share if is_share else rule.observed) if (rule := one.rules.get(key)) else None

        return self._of(value, is_share, lambda one: one.rules[key].status)

    def nulls(self, name: str) -> Trend | None:
        return self._of(
            lambda one: found.nulls / found.rows if (found := one.columns.get(name)) and found.rows else None, True
        )

    def mean(self, name: str) -> Trend | None:
        return self._of(lambda one: found.mean if (found := one.columns.get(name)) else None, False)

    def _of(
        self,
        value_of: Callable[[PastStream], float | None],
        is_share: bool,
        status_of: Callable[[PastStream], str] = lambda one: "info",
    ) -> Trend | None:
        recent = self.series[-RUNS_FOR_THE_USUAL - 1 :]
        marks = [Mark(one.started_at, value, status_of(one)) for one in recent if (value := value_of(one)) is not None]
        if len(marks) < 2 or value_of(recent[-1]) is None:
            return None
        earlier = sorted(mark.value for mark in marks[:-1])
        usual = (earlier[len(earlier) // 5], earlier[-1 - len(earlier) // 5])
        return Trend(marks[-RUNS_DRAWN:], is_share, usual)


def _number(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and abs(value) < 1e300 else None
