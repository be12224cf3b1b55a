"""What became of each stream's records, in this batch and in those before it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from validated.base import wording
from validated.base.wording import Note
from validated.result import StreamResult
from validated.runs import totals
from validated.runs.fault_groups import FaultGroups


class Tally:
    def __init__(self) -> None:
        self.batch: dict[str, StreamResult] = {}
        self.earlier: dict[str, StreamResult] = {}
        self._notes: dict[str, list[Note]] = defaultdict(list)

    def note(self, stream: str, notes: Iterable[Note]) -> None:
        self._notes[stream] = wording.merged([*self._notes[stream], *notes])

    def total(self, stream: str) -> StreamResult:
        result = self.batch[stream]
        return totals.added(self.earlier[stream], result) if stream in self.earlier else result

    def end_batch(self) -> None:
        self.earlier, self.batch = self.earlier | {name: self.total(name) for name in self.batch}, {}

    def results(self, faults: Mapping[str, FaultGroups]) -> dict[str, StreamResult]:
        results = self.earlier | {name: self.total(name) for name in self.batch}
        for name, result in results.items():
            result.notes, result.faults = list(map(wording.told, self._notes[name])), faults[name].largest_first
        return results
