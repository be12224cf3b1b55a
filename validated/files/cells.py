"""Files as one relation of text cells, before any has a type."""

from dataclasses import dataclass

from validated.engines.engine import Engine
from validated.files.survey import Survey
from validated.tables.staged import StagedRows


@dataclass(frozen=True)
class Cells:
    engine: Engine
    relation: str
    survey: Survey
    ids: dict[str, str]  # each column's name in SQL
    flaw: str  # SQL: null, or why the row is malformed
    original: str  # SQL: a JSON Lines row as it was written

    @classmethod
    def of(cls, rows: StagedRows, survey: Survey) -> Cells:
        ids = {name: rows.by_name[f"cell {name}"].id for name in survey.names}
        return cls(rows.engine, rows.relation, survey, ids, rows.by_name["flaw"].id, rows.by_name["original"].id)
