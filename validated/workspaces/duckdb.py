"""Files, through embedded DuckDB."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from validated.base import durable
from validated.engines.duckdb import LINES, DuckDB, file_name
from validated.engines.engine import QueryError
from validated.engines.sql import identifier
from validated.files import cells
from validated.files.cells import LINES_PER_FILE, Cells
from validated.files.options import FileOptions
from validated.workspaces.lake import MARK, Judge, Lake
from validated.workspaces.workspace import Shared


class DuckDBLake(Lake):
    engine: DuckDB

    def __init__(self, shared: Shared) -> None:
        self.engine = DuckDB.roomy(Path(tempfile.mkdtemp(dir=shared.scratch)))
        shared.engines.append(self.engine)  # other steps may use the sources that it read
        super().__init__(shared)

    def close(self) -> None:
        pass

    def files(self, options: FileOptions) -> list[str]:
        return options.files()

    def cells(self, files: list[str], options: FileOptions) -> Cells:
        fidelity, show_values = self._shared.fidelity, self._settings.show_values
        chunks = {name: cells.read(name, options, fidelity, show_values=show_values) for name in files}
        return cells.stage(self.engine, chunks, options)[0]

    def parquet(self, files: list[str]) -> str:
        listed = ", ".join(file_name(Path(name)) for name in files)
        rows = f"read_parquet([{listed}], union_by_name = true, hive_partitioning = false)"
        names = {name.lower() for name, _ in self.engine.describe(f"from {rows}")}
        mixed = f"select lower(name) from parquet_schema([{listed}]) group by 1"
        mixed += " having bool_or(type = 'INT64') and bool_or(type in ('DOUBLE', 'FLOAT'))"
        for name in names.intersection(name for (name,) in self.engine.rows(mixed)) if len(files) > 1 else ():
            raise QueryError(f'"{name}" holds integers in some files and doubles in others, and would be rounded')
        seq = f"cast(file_index as bigint) * {LINES_PER_FILE} + file_row_number + 1"
        hidden = names & {"file_index", "file_row_number"}  # a real column hides DuckDB's own
        return f"select {self.engine.row_number if hidden else seq} as _validated_seq, * from {rows}"

    def annotated(self, relation: str, text: str, judge: Judge) -> str:
        def verdicts() -> Iterator[dict[str, object]]:
            for batch in self.engine.batches(f"select seq, {text} as item from {relation} where item is not null"):
                found = zip(batch, judge([text for _, text in batch]), strict=True)
                yield from ({"seq": seq, "verdict": verdict} for (seq, _), verdict in found if verdict)

        judged = self.engine.load(verdicts(), {"seq": "bigint", "verdict": "varchar"})
        return self.engine.keep(f"from {relation} left join {judged} using (seq) order by seq")

    def write_lines(self, query: str, path: str) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).touch(durable.OWNER_ONLY)
        self.engine.copy(query, Path(path), f"format csv, header false, use_tmp_file false, {LINES}")
        durable.sync(Path(path))

    def published(self) -> list[str]:
        folder = Path(self._settings.output_path)
        return [path.name for path in folder.iterdir()] if folder.is_dir() else []

    def has_mark(self, path: str) -> bool:
        if Path(path).is_dir():
            return Path(path, MARK).exists()
        with suppress(QueryError):
            return bool(self.engine.rows(f"from parquet_kv_metadata({file_name(Path(path))}) where key = '{MARK}'"))
        return False

    @contextmanager
    def drafting(self, query: str, path: str) -> Iterator[tuple[str, Callable[[], None]]]:
        final = Path(path)
        draft, aside = (final.with_name(f".{final.name}.{use}") for use in ("draft", "old"))
        final.parent.mkdir(parents=True, exist_ok=True)

        def publish() -> None:
            durable.sync(draft)
            if final.is_dir():  # Spark published it
                final.rename(aside)
            elif final.exists():
                shutil.copymode(final, draft)
            draft.replace(final)
            durable.sync(final.parent)
            shutil.rmtree(aside, ignore_errors=True)

        try:
            self._write(query, draft)
            yield str(draft), publish
        finally:
            draft.unlink(missing_ok=True)

    def _write(self, query: str, path: Path) -> None:
        """A sum of integers is a HUGEINT, which Parquet would get as a double."""
        huge = [identifier(name) for name, type_ in self.engine.describe(query) if type_.endswith("HUGEINT")]

        def write(exact_type: str) -> None:
            casts = ", ".join(f"cast({name} as {exact_type}) as {name}" for name in huge)
            exact = f"select * replace ({casts}) from ({query})" if huge else query
            self.engine.copy(exact, path, f"format parquet, use_tmp_file false, kv_metadata {{{MARK}: ''}}")

        if huge:
            with suppress(QueryError):
                return write("bigint")
        return write("decimal(38, 0)")
