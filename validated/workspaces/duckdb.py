"""Files, through embedded DuckDB."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from validated.engines.duckdb import DuckDB
from validated.engines.engine import QueryError
from validated.engines.sql import identifier, string
from validated.files import parquet, staging
from validated.files.cells import Cells
from validated.files.options import FileOptions
from validated.workspaces.lake import Lake
from validated.workspaces.screening import Annotate, Annotated
from validated.workspaces.workspace import Shared


class DuckDBLake(Lake):
    engine: DuckDB

    def __init__(self, shared: Shared) -> None:
        self.engine = DuckDB(Path(tempfile.mkdtemp(dir=shared.scratch)), threads=None)
        shared.engines.append(self.engine)  # other steps may use the sources that it read
        super().__init__(shared)

    def files(self, options: FileOptions) -> list[str]:
        return options.files()

    def cells(self, files: list[str], options: FileOptions) -> Cells:
        return staging.read(self.engine, files, options, show_values=self._settings.show_values)[0]

    def parquet(self, files: list[str]) -> str:
        return parquet.query(self.engine, files)

    def annotated(self, relation: str, text: str, annotate: Annotate) -> Annotated:
        def annotations() -> Iterator[dict[str, object]]:
            for batch in self.engine.batches(f"select seq, {text} as item from {relation} where item is not null"):
                found = zip(batch, annotate([text for _, text in batch]), strict=True)
                yield from ({"seq": seq, "annotation": said} for (seq, _), said in found if said)

        said = self.engine.load(annotations(), {"seq": "bigint", "annotation": "varchar"})
        if not self.engine.value(f"select count(*) from {said}"):
            return Annotated.none(self.engine, relation)
        with_texts = f"{relation} left join {said} using (seq)"
        return Annotated(relation, f"seq in (select seq from {said})", with_texts, keeps_order=False)

    def run_once(self, relation: str) -> str:
        self.engine.make_room()
        return self.engine.keep_as_table(f"from {relation}")

    def write_parquet(self, query: str, path: str) -> None:
        self.engine.make_room()
        described = [(identifier(name), type_) for name, type_ in self.engine.describe(query)]
        intervals = [f"{_as_stored(name)} as {name}" for name, type_ in described if type_ == "INTERVAL"]
        # A sum of integers is a HUGEINT, which Parquet would get as a double.
        huge = [(name, type_) for name, type_ in described if _without_huge(type_, "") != type_]

        def write(exact_type: str) -> None:
            exact_columns = (f"cast({name} as {_without_huge(type_, exact_type)}) as {name}" for name, type_ in huge)
            casts = ", ".join([*intervals, *exact_columns])
            exact = f"select * replace ({casts}) from ({query})" if casts else query
            self.engine.copy(exact, Path(path), "format parquet, use_tmp_file false")

        if huge:
            with suppress(QueryError):
                return write("bigint")
        return write("decimal(38, 0)")


def _without_huge(type_: str, instead: str) -> str:
    """A type with another in place of each HUGEINT, at any depth. The names of fields stay."""
    return re.sub(r"""("[^"]*"|'[^']*')|\bU?HUGEINT(?=[,)\[]|$)""", lambda found: found[1] or instead, type_)


def _as_stored(interval: str) -> str:
    """SQL that fails for an interval that Parquet would cut short, or cannot hold."""
    parts = ", ".join(f"{part}({interval})" for part in ("year", "month", "day", "hour", "minute", "microsecond"))
    problem = string(f"Parquet has no negative intervals, and none finer than a millisecond. Use epoch({interval})")
    return f"if(microsecond({interval}) % 1000 <> 0 or least({parts}) < 0, error({problem}), {interval})"
