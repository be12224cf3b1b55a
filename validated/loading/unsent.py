"""Which records lacked a field whose stored column has a default. Elsewhere an absent field is simply null."""

from collections.abc import Mapping
from dataclasses import replace

from validated.base.kinds import Kind
from validated.engines.duckdb import DuckDB
from validated.loading.column_map import NULL, Columns
from validated.tables.staged import StagedRows
from validated.tables.writer import TableWriter


class Unsent:
    def __init__(self, engine: DuckDB) -> None:
        self._writer = TableWriter(engine)

    def add(self, seqs: list[int], columns: Columns, sources: Mapping[str, str]) -> None:
        """Note some records. `sources` has the input column of each output that has a default."""
        lacks = {name: [value is NULL for value in columns.values.get(source, ())] for name, source in sources.items()}
        if lacks := {name: flags for name, flags in lacks.items() if any(flags)}:
            for name in lacks:
                self._writer.declare(name, Kind.BOOLEAN)
            self._writer.append(seqs, lacks)

    def marked(self, rows: StagedRows) -> StagedRows:
        if not self._writer.columns:
            return rows
        flags = self._writer.finish()
        ids = {column.name: f"unsent_{column.id}" for column in flags.columns}
        picked = ", ".join(f"{column.id} = 'true' as {ids[column.name]}" for column in flags.columns)
        columns = [
            replace(one, unsent=f"coalesce({ids[one.name]}, false)") if one.name in ids else one for one in rows.columns
        ]
        return replace(rows, columns=columns).beside(f"(select seq, {picked} from {flags.relation})")
