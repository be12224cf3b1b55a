"""Keeping a type that tap-file only guessed from changing a stored column's type, or from merging two keys."""

from collections.abc import Mapping

from validated.base.errors import InputFailure
from validated.base.kinds import Kind
from validated.engines.sql import count_where
from validated.files.guess import Guess
from validated.loading.cleaning.selection import renamed_from
from validated.loading.stream import Stream
from validated.tables.rejects import Checked, Misfit
from validated.tables.staged import StagedRows

_KEPT = (Kind.INTEGER, Kind.NUMBER, Kind.BOOLEAN, Kind.DATE, Kind.DATE_TIME)
_RESPELLED = "is the same number as another key that is spelled differently; in a text column they would stay apart"


def in_stored_types(checked: Checked, stored: Mapping[str, Kind], stream: Stream) -> Checked:
    """Read each column as its stored kind, where it would otherwise turn the stored column into text."""
    rows = checked.rows
    clashing = [
        column
        for column in rows.columns
        if (kind := stored.get(column.name)) in _KEPT and kind.widen(column.kind) not in _KEPT
    ]
    misfits, rewrites = [], {}
    for column, count in zip(clashing, rows.measure([f"count({column.id})" for column in clashing]), strict=True):
        if not count:
            continue
        kind = stored[column.name]
        as_text = rows.with_kind(column.name, Kind.TEXT)
        value = stream.guess.read_as(
            _widest(kind), rows.engine, as_text.relation, stream.spec.stream, column.name, column.id
        )
        if column.kind.is_string and not (stream.guess.delimiters or kind.is_dated):
            value = rows.engine.text("null")  # JSON's strings are no spellings of its other values
        needs_more = (
            f"regexp_matches({value}, '[.eE]')" if kind.is_numeric else f"{value}[11:] not in ('', 'T00:00:00')"
        )
        if as_text.measure([count_where(needs_more)])[0]:
            kind = _widest(kind)
        rows, rewrites[column.id] = rows.with_kind(column.name, kind), f"{value}[:10]" if kind is Kind.DATE else value
        reason = f"does not fit the stored column, which holds {stored[column.name]} values"
        misfits.append(Misfit(as_text.by_name[column.name], f"trim({column.id}) <> '' and {value} is null", reason))
    checked = checked.with_rows(rows).rejecting_misfits(misfits)
    return checked.with_rows(checked.rows.rewriting(rewrites))


def of_inputs(stored: Mapping[str, Kind], outputs: Mapping[str, str], guess: Guess) -> dict[str, Kind]:
    """The stored kinds of the guessed columns that reach the table as they are, by their input names."""
    sources = {name: renamed_from(outputs[name], guess.columns) if name in outputs else name for name in stored}
    return {source: stored[name] for name, source in sources.items() if source in guess.columns}


def of_calculated(stored: Mapping[str, Kind], outputs: Mapping[str, str], inputs: list[str]) -> dict[str, Kind]:
    """The stored kinds of the outputs that `select` calculates. Their types follow from the guessed ones."""
    return {name: stored[name] for name, sql in outputs.items() if name in stored and not renamed_from(sql, inputs)}


def with_keys_apart(checked: Checked, stored: Mapping[str, Kind], stream: Stream) -> Checked:
    """Make text of keys like 1.1 and 1.10. If the table holds them as numbers already, reject them."""
    rows, spec = checked.rows, stream.spec
    if spec.mode == "append":
        return checked
    _refuse_merged_keys(rows, stream)
    numbers = [one for one in map(rows.by_name.__getitem__, spec.key) if one.is_guessed and one.kind is Kind.NUMBER]
    if not numbers:
        return checked
    seqs = {*stream.table.holding(rows)} - {*stream.table.holding(rows, as_spelled=True)} if spec.merges else set()
    spelled = f"[{', '.join(column.id for column in numbers)}]"
    others = f"(from {rows.relation} where seq not in ({rows.engine.integers(sorted(seqs))}))"
    clash = f"count(distinct {spelled}) over (partition by {', '.join(rows.key(spec.key))}) > 1"
    in_run = {seq for (seq,) in rows.engine.rows(f"select seq from {others} qualify {clash}")}
    if (in_run or not stream.table.keeps_spelling) and not any(
        stored.get(column.name, Kind.TEXT).is_numeric for column in numbers
    ):
        for column in numbers:
            rows = rows.with_kind(column.name, Kind.TEXT)
        return checked.with_rows(rows)
    return checked.rejecting_misfits(
        [Misfit(numbers[0], f"seq in ({rows.engine.integers(sorted(seqs | in_run))})", _RESPELLED)]
    )


def _refuse_merged_keys(rows: StagedRows, stream: Stream) -> None:
    """Stop at a repeated key that may have been two in the file, such as 1000 and "1,000"."""
    merging = [source for source in stream.key_sources.values() if source in stream.guess.merging]
    if merging and rows.engine.may_repeat(rows.relation, ", ".join(rows.key(stream.spec.key))):
        raise InputFailure(
            f'The key of "{stream.spec.stream}" repeats,'
            f' and its column "{merging[0]}" spells one value in several ways.',
            'If those are different keys, set "key_properties" for tap-file too. If not, declare its type in "schema".',
        )


def _widest(kind: Kind) -> Kind:
    return Kind.NUMBER if kind.is_numeric else Kind.DATE_TIME if kind.is_dated else kind
