"""Each column's type, from all of its cells. The first rows only rule readings out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import msgspec

from validated.base import wording
from validated.base.errors import InputFailure
from validated.base.kinds import Kind
from validated.engines.engine import Engine
from validated.engines.sql import any_of, count_where
from validated.files import amounts, readings, staying_text
from validated.files.amounts import Amounts
from validated.files.cells import Cells
from validated.files.options import FileOptions
from validated.files.readings import Reading

ROWS_LOOKED_AT, CHARACTERS_LOOKED_AT = 200, 100


@dataclass(frozen=True)
class TypedColumn:
    name: str
    kind: Kind
    text: str  # SQL for the value as its kind keeps it, where it fits
    json: str  # SQL for its JSON. A cell that does not fit stays a string, for the schema to refuse
    cell: str | None = None  # SQL for a CSV cell as it is written, after `null_values`
    misfit: str | None = None  # SQL for the rows in which it may break the column's schema


@dataclass
class _Column:
    name: str
    cell: str
    given: Kind | None
    format: str | None
    written: str  # SQL for the cell before its errors and its unit are taken out
    amounts: Amounts | None = None
    candidates: list[Reading] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)  # in the first rows
    wrong_orders: set[str] = field(default_factory=set)
    filled: int = 0
    misfits: dict[Reading, int] = field(default_factory=dict)

    @property
    def best(self) -> list[Reading]:
        """The readings that fit every cell or, for a given type, the most."""
        fewest = min(self.misfits.values(), default=0) if self.given else 0
        return [reading for reading in self.candidates if self.misfits.get(reading) == fewest]


def infer(
    cells: Cells, options: FileOptions, given: Mapping[str, Kind], formats: Mapping[str, str]
) -> list[TypedColumn]:
    """Type each column. Some have a `given` kind, and some of those a strptime format."""
    return _Inference(cells, options).columns(given, formats)


def without_nulls(engine: Engine, text: str, nulls: Collection[str], value: str | None = None) -> str:
    """SQL for a value, but null where its text is one of these."""
    listed = ", ".join(map(engine.string, sorted(nulls)))
    return f"(case when trim({text}) in ({listed}) then null else {value or text} end)" if nulls else value or text


class _Inference:
    def __init__(self, cells: Cells, options: FileOptions) -> None:
        self._cells = cells
        self._engine = cells.engine
        self._options = options
        self._source = cells.survey.files[0] + (" and the files with it" if len(cells.survey.files) > 1 else "")
        self._order = {"d": "DMY", "m": "MDY"}.get((options.date_order or " ")[0].lower())
        self._delimiters = cells.survey.delimiters or {","}

    def columns(self, given: Mapping[str, Kind], formats: Mapping[str, str]) -> list[TypedColumn]:
        columns = [self._column(name, given.get(name), formats.get(name)) for name in self._cells.ids]
        looked_at = ", ".join(f"left({column.cell}, {CHARACTERS_LOOKED_AT})" for column in columns)
        sample = self._engine.rows(f"select {looked_at} from {self._cells.relation} limit {ROWS_LOOKED_AT}")
        for place, column in enumerate(columns):
            starts = [row[place] for row in sample if row[place] is not None]
            column.seen = [text for text in starts if len(text) < CHARACTERS_LOOKED_AT]
            seen = {*column.seen, *filter(_is_prose, starts)}
            offered = self._offered(column)
            column.candidates = offered if column.given else [one for one in offered if all(map(one.could_be, seen))]
        self._rule_out_orders([column for column in columns if not column.given])
        self._count_misfits([(column, reading) for column in columns for reading in column.candidates[:1]])
        self._count_misfits([(column, reading) for column in columns for reading in _still_open(column)])
        in_use = (
            {one.convention for one in self._plausible(column)}
            for column in columns
            if column.best and column.best[0].convention and not self._may_be_lists(column)
        )
        marks = {found.pop() or "" for found in (used & {".", ","} for used in in_use) if len(found) == 1}
        return [self._typed(column, self._choose(column, marks)) for column in columns]

    def _column(self, name: str, given: Kind | None, format_: str | None) -> _Column:
        written = without_nulls(self._engine, self._cells.ids[name], self._options.nulls_of(name))
        cell = without_nulls(self._engine, written, self._errors(name))
        if not (given and given.is_numeric):
            return _Column(name, cell, given, format_, written)
        found = Amounts.find(self._engine, self._cells.relation, cell, f'The column "{name}" of {self._source}')
        self._cells.survey.currencies |= {name: found.unit} if found else {}
        return _Column(name, found.bare if found else cell, given, format_, written, found)

    def _errors(self, name: str) -> set[str]:
        return self._cells.survey.errors.get(name, set()) - set(self._options.nulls_of(name))

    def _offered(self, column: _Column) -> list[Reading]:
        given = column.given
        mark = self._options.decimal_mark or ("." if column.name in self._cells.survey.native else None)
        if given and column.format:
            return [readings.formatted(given, column.format, column.name in self._cells.survey.native)]
        if not given and column.name in self._options.keys:
            return readings.KEYS
        numbers = [readings.PLAIN_INTEGER, *([readings.PLAIN_NUMBER] if mark != "," else [])]
        numbers += [] if given else [readings.PHONES_AND_ADDRESSES]
        bare_dots = bool(mark or given) or ";" in self._delimiters
        pairs = [readings.numbers(one, bool(given), bare_dots) for one in mark or ".,"]
        numbers += [pair[place] for place in (0, 1) for pair in pairs]
        dates = [readings.ISO_DATE, readings.ISO_DATE_TIME, readings.SPACED_DATE_TIME, *readings.dates(None)]
        dates += [
            reading for order in ([self._order] if self._order else ["DMY", "MDY"]) for reading in readings.dates(order)
        ]
        booleans = [readings.TRUE_OR_FALSE, *([readings.ANY_BOOLEAN] if given else [])]
        if given is None:
            numbers = [] if column.name in self._cells.survey.codes else numbers
            return [*numbers, *booleans, *dates, readings.SHORT_YEARS]
        kinds = {Kind.INTEGER, Kind.NUMBER} if given.is_numeric else {given}
        return [reading for reading in numbers + booleans + dates if reading.kind in kinds]

    def _count_misfits(self, questions: list[tuple[_Column, Reading]]) -> None:
        aggregates = []
        for column, reading in questions:
            aggregates.append(count_where(f"trim({column.cell}) <> ''") if reading.respell else f"count({column.cell})")
            aggregates.append(count_where(f"not {reading.fits(self._engine, column.cell)}"))
        counts = self._measure(*aggregates)
        for (column, reading), filled, misfits in zip(questions, counts[::2], counts[1::2], strict=True):
            column.filled, column.misfits[reading] = filled, misfits

    def _rule_out_orders(self, columns: list[_Column]) -> None:
        """Put last the orders of dates that would give a month above 12. That is far quicker than reading them."""
        asked = [
            (column, order, pattern)
            for column in columns
            for order, pattern in readings.NO_SUCH_MONTH.items()
            if column.candidates and column.candidates[0].convention in readings.NO_SUCH_MONTH
        ]
        counts = self._measure(*(count_where(self._engine.finds(column.cell, pattern)) for column, _, pattern in asked))
        for column, order, _ in compress(asked, counts):
            column.wrong_orders.add(order)
            column.candidates.sort(key=lambda reading: reading.convention == order)

    def _choose(self, column: _Column, marks: set[str]) -> Reading | None:
        if not column.filled:
            return None
        if not column.given and self._has_versions(column):
            return None
        if not (best := column.best):
            return self._dates_with_misfits(column)
        first = best[0]
        rival = next((one for one in self._plausible(column) if _may_disagree(first, one)), None)
        if rival and (example := self._disagreement(column, first, rival)):
            if first.kind.is_dated:
                raise self._unsettled(column, f"has dates like {example}, which may be day first or month first")
            return first if first.convention == self._decimal_mark(column, example, marks) else rival
        if marks == {","} or not self._may_be_lists(column):
            return first
        if marks:  # beside decimal points, they are lists
            return None
        raise InputFailure(
            f'The column "{column.name}" of {self._source} has commas that may be decimal commas or separate a list.',
            'Set "decimal_mark" to "," for numbers, or to "." to keep them as text.',
        )

    def _may_be_lists(self, column: _Column) -> bool:
        """Whether only a decimal comma makes numbers of cells like "1,3", and the file gives no evidence of one."""
        is_guess = not (column.given or self._options.decimal_mark) and "," in self._delimiters
        if not is_guess or column.best[0].convention != ",":
            return False
        return not self._has(column, readings.SURE_DECIMAL_COMMA)

    def _has_versions(self, column: _Column) -> bool:
        """Whether a cell like 2031.1.2 stands among what might be dates."""
        may_be_dates = any(one.kind.is_dated and one.respell and one in column.misfits for one in column.candidates)
        return may_be_dates and self._has(column, readings.VERSION)

    def _has(self, column: _Column, pattern: str) -> bool:
        return bool(self._measure(count_where(self._engine.matches(column.cell, pattern)))[0])

    def _plausible(self, column: _Column) -> list[Reading]:
        """The readings that may be chosen. Neither a stray cell nor another file may decide for all the rest."""
        if len(self._delimiters) > 1 and column.best[0].kind.is_numeric:
            return [reading for reading in self._offered(column) if reading.kind is Kind.NUMBER]
        if column.given and column.given.is_numeric:
            return sorted(
                (one for one in column.misfits if 2 * column.misfits[one] <= column.filled),
                key=column.misfits.__getitem__,
            )
        return column.best

    def _decimal_mark(self, column: _Column, example: str, marks: set[str]) -> str:
        """The decimal mark that the other columns use, or else the one that goes with the delimiter."""
        delimiters, has_dot = self._delimiters, "." in example
        is_money = column.amounts and column.amounts.unit != amounts.PERCENT
        if len(delimiters) == 1 and len(marks) == 1:
            return next(iter(marks))
        if column.amounts and column.amounts.decimal_mark:
            return column.amounts.decimal_mark
        if len(delimiters) == 1 and not is_money:  # few amounts have three places
            if delimiters == {","} or (has_dot and delimiters != {";"}):
                return "."
            if delimiters == {";"} and not has_dot:
                return ","
        raise InputFailure(
            f'The column "{column.name}" of {self._source} has numbers like {example}, with two readings.',
            'Set "decimal_mark" to "." or ",". Files that differ in it need a stream each.',
        )

    def _dates_with_misfits(self, column: _Column) -> Reading | None:
        """Read dates in a given order, and leave impossible ones for the target to reject."""
        for reading in sorted(column.candidates, key=column.misfits.__getitem__):
            mostly_fits = reading.kind.is_dated and reading.convention and column.misfits[reading] < column.filled
            if mostly_fits and not self._measure(count_where(f"not {reading.has_shape(self._engine, column.cell)}"))[0]:
                if self._order:
                    return reading
                if self._has(column, "^ *[0-9]{1,2}[-/.] ?[0-9]"):
                    (seq,) = self._measure(f"min(case when not {reading.fits(self._engine, column.cell)} then seq end)")
                    place = self._cells.survey.locate(seq)
                    raise self._unsettled(
                        column, f"has a date on {place} that is impossible in the order of the others"
                    )
        return None

    def _disagreement(self, column: _Column, one: Reading, other: Reading) -> str | None:
        fits = " and ".join(reading.fits(self._engine, column.cell) for reading in (one, other))
        differ = " <> ".join(reading.value(self._engine, column.cell) for reading in (one, other))
        found = self._engine.rows(f"select {column.cell} from {self._cells.relation} where {fits} and {differ} limit 1")
        return wording.shorten(found[0][0]) if found else None

    def _unsettled(self, column: _Column, problem: str) -> InputFailure:
        return InputFailure(
            f'The column "{column.name}" of {self._source} {problem}.', 'Set "date_order" to "DMY" or "MDY".'
        )

    def _typed(self, column: _Column, reading: Reading | None) -> TypedColumn:
        engine, cell, written = self._engine, column.cell, column.written
        if reading in (None, readings.SHORT_YEARS) and (note := self._why_text(column)):
            self._cells.survey.notes.append(f'The column "{column.name}" of {self._source} {note}.')
        if column.given is Kind.JSON:
            return _json_column(engine, self._cells.relation, column)
        is_error = (
            f"({written} is not null and {without_nulls(engine, written, errors)} is null)"
            if (errors := self._errors(column.name))
            else None
        )
        if reading is None or reading.kind is Kind.TEXT:
            kind = column.given or Kind.TEXT
            misfit = is_error if kind is Kind.TEXT else f"{written} is not null"
            return TypedColumn(column.name, kind, written, engine.json_string(written), written, misfit)
        text, fits = reading.value(engine, cell), reading.fits(engine, cell) if column.misfits[reading] else "true"
        if column.amounts:
            text, fits = column.amounts.value(text), f"({fits} and {column.amounts.is_clear(text)})"
        json = engine.json_string(text) if reading.kind.is_string else text
        misfits = [*filter(None, [is_error]), *([f"not coalesce({fits}, true)"] if fits != "true" else [])]
        if misfits:
            json = f"(case when {any_of(misfits)} then {engine.json_string(written)} else {json} end)"
            text = f"(case when not {any_of(misfits)} then {text} end)"
        if column.given is Kind.INTEGER and (reading.kind is Kind.NUMBER or column.amounts):
            misfits.append(engine.matches(text, "[.eE]"))
        return TypedColumn(
            column.name, column.given or reading.kind, text, json, written, any_of(misfits) if misfits else None
        )

    def _why_text(self, column: _Column) -> str | None:
        def first_unlike(pattern: str) -> str | None:
            if column.name in self._cells.survey.codes:
                return None
            (seq,) = self._measure(f"min(case when not {self._engine.matches(column.cell, pattern)} then seq end)")
            return None if seq is None else self._cells.survey.locate(seq)

        if column.given or column.name in self._options.keys:
            return None
        return staying_text.reason(column.name, column.seen, self._order, first_unlike)

    def _measure(self, *aggregates: str) -> Sequence[int]:
        return self._engine.measure(self._cells.relation, aggregates)


def _is_prose(start: str) -> bool:
    """Whether the start of a long cell has too many letters for any reading, however it goes on."""
    return len(start) == CHARACTERS_LOOKED_AT and sum(map(str.isalpha, start)) > 20


def _still_open(column: _Column) -> list[Reading]:
    """The readings left to try: all others if the first failed, else those that might disagree with it."""
    if not column.candidates:
        return []
    first, *others = column.candidates
    if column.misfits[first]:
        return others
    return [
        one
        for one in others
        if _may_disagree(first, one)
        and one.convention not in column.wrong_orders
        and (first.kind, one.kind) != (Kind.DATE, Kind.DATE_TIME)  # with no clock, it says what its date does
    ]


def _may_disagree(one: Reading, other: Reading) -> bool:
    return None not in (one.convention, other.convention) and one.convention != other.convention


def _json_column(engine: Engine, relation: str, column: _Column) -> TypedColumn:
    parses = engine.python_condition(relation, column.cell, _is_json)
    on_one_line = f"replace(replace({column.cell}, chr(10), ' '), chr(13), ' ')"
    json = f"(case when {parses} then {on_one_line} else {engine.json_string(column.cell)} end)"
    return TypedColumn(column.name, Kind.JSON, json, json, column.cell)


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except ValueError, RecursionError:
        return False
    return True
