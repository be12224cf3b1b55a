"""What a run knows of its job's earlier ones: the values for `previous` and `usual`, and its drift from them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from fractions import Fraction
from statistics import median, median_low
from typing import Any

from validated.expectations.evaluate import Verdicts
from validated.expectations.expectation import Expectation
from validated.history import drift
from validated.history.past import RUNS_FOR_THE_USUAL, Past, PastStream, past_of, plain, rule_key, stream_key
from validated.history.store import History
from validated.result import RunResult, StreamResult


@dataclass(frozen=True)
class Memory:
    pasts: list[Past] = field(default_factory=list)  # oldest first
    command: str = "load"
    step: str | None = None
    expects_all: bool = False  # whether a stream of the last run that does not come again is drift
    # By stream and rule: what this run's rules on history observed. The result may not show that.
    observed: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))

    def of_step(self, name: str) -> Memory:
        return replace(self, step=name)

    def recall(self, stream: str, expectations: Iterable[Expectation]) -> list[Expectation]:
        """The expectations, with the values of history where there are any."""
        return [self._recalled(stream, one) if one.with_history else one for one in expectations]

    def note(self, stream: str, verdicts: Verdicts) -> None:
        found = {key_of(one): verdict.observed_value for one, verdict in verdicts.items() if one.from_history}
        self.observed[self._key(stream)] |= found

    def compare(self, result: RunResult) -> None:
        """Give each stream of a run that was read to its end its drift."""
        if result.exit_code not in (0, 1) or result.is_replay:
            return
        for name, stream in result.streams.items():
            self._compare(name, stream)
        for name in sorted(self.pasts[-1].keys() - result.streams.keys()) if self.pasts and self.expects_all else ():
            self._compare(name, absent := StreamResult())
            result.streams |= {name: absent} if absent.drift else {}

    def keep(self, result: RunResult, history: History, show_values: bool) -> None:
        """Add a run to the history, with what its rules observed even where the result hides that."""
        past = past_of(result)
        for name, stream in past.items():
            for key in self.observed[name].keys() & stream.rules.keys():
                stream.rules[key].observed = plain(self.observed[name][key])
        if listing := history.runs.get(result.run_id):
            history.keep(listing, past, is_private=not show_values and any(self.observed.values()))

    def _compare(self, name: str, stream: StreamResult) -> None:
        now = PastStream.of(stream, datetime.now(UTC).isoformat(), is_good=True)
        found = drift.findings(now, self._series(name), stream.key)
        stream.drift, stream.drifted = [one.sentence for one in found], [one.measure for one in found]

    def _recalled(self, stream: str, expectation: Expectation) -> Expectation:
        assert expectation.with_history
        rules = (one.rules.get(key_of(expectation)) for one in self._series(stream) if one.is_good)
        values = [rule.observed for rule in rules if rule and rule.observed is not None][-RUNS_FOR_THE_USUAL:]
        return expectation.with_history({"previous": values[-1], "usual": _usual(values)}) if values else expectation

    def _series(self, stream: str) -> list[PastStream]:
        return [past[key] for past in self.pasts if (key := self._key(stream)) in past]

    def _key(self, stream: str) -> str:
        return stream_key(stream, self.command, self.step)


def key_of(expectation: Expectation) -> str:
    kwargs = {
        name: value for name, value in expectation.entry["kwargs"].items() if name not in expectation.from_history
    }
    return rule_key(expectation.rule.name, kwargs)


def _usual(values: list[Any]) -> Any:
    """The median. Of values that have no order, such as sets, it is the commonest."""
    if all(type(value) in (int, float) for value in values):
        middle = median(map(Fraction, values))  # a double would round long integers
        return int(middle) if middle.denominator == 1 else float(middle)
    return (
        median_low(values)
        if all(isinstance(value, str) for value in values)
        else max(reversed(values), key=values.count)
    )
