"""The destinations that are files in a folder."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from validated.base import config
from validated.base.locks import NamedLocks
from validated.destinations.disk import Disk
from validated.destinations.files.csv import Csv
from validated.destinations.files.form import Form
from validated.destinations.files.parquet import Parquet
from validated.destinations.files.table import FileTable
from validated.destinations.folder import Drafts, Folder
from validated.destinations.protocol import Change, Receipt, Replayed, TableSpec
from validated.destinations.settings import DestinationSettings


class FileDestination:
    def __init__(self, settings: DestinationSettings, only_reads: bool) -> None:
        path = config.path(settings.destination_path)
        csv = Csv(settings.delimiter, settings.quotechar, settings.escape_formulas)
        self._form: Form = Parquet() if settings.destination == "parquet" else csv
        place = "the working directory" if path == Path() else path
        self.unchanged = f"No {self._form.name} file in {place} was written or changed."
        self._file_name = settings.file_name
        self._folder = Folder(str(path), Disk())
        if not only_reads:
            Path(self._folder.own).mkdir(parents=True, exist_ok=True)
        self._folder.manifest()  # it refuses a folder from a newer release
        self._locks = NamedLocks(None if only_reads else Path(self._folder.own, "lock"), settings.lock_wait)
        self._ignores_case = Path(self._folder.own, "LOCK").exists()
        self._tables: dict[str, FileTable] = {}

    def claim(self, spec: TableSpec) -> FileTable:
        table = FileTable(spec, self._folder, self._form, self._file_name, self._ignores_case)
        self._tables[spec.stream] = table
        if spec.mode != "append":
            self._locks.take(str(Path(table.place).relative_to(self._folder.path)), table.place)
            table.entry(self._folder.manifest())
        return table

    def claim_state(self, state_id: str) -> None:
        self._locks.take(what := f'the state "{state_id}"', what)

    def state(self, state_id: str) -> bytes | None:
        state = self._folder.manifest().states.get(state_id)
        return None if state is None else state.encode()

    @contextmanager
    def publishing(self, run_id: str) -> Iterator[_Transaction]:
        with self._folder.publishing() as drafts:
            yield _Transaction(self._tables, drafts)

    def close(self) -> None:
        self._locks.close()


@dataclass(frozen=True)
class _Transaction:
    tables: dict[str, FileTable]
    drafts: Drafts

    def write(self, changes: Sequence[Change]) -> list[Receipt]:
        moment = datetime.now(UTC)
        return [self.tables[change.spec.stream].draft(change, self.drafts, moment) for change in changes]

    def keep(self, states: Mapping[str, bytes], rejected: Iterable[bytes] | None, replayed: Replayed | None) -> bool:
        self.drafts.manifest.states |= {state_id: state.decode() for state_id, state in states.items()}
        return False  # rejected records stay in their run's folder
