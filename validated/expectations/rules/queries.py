"""Your own SQL"""

from dataclasses import replace

from validated.expectations.arguments import Share
from validated.expectations.column import Column
from validated.expectations.rule import Joined, Verdict, is_mostly_met, row_rule, table_rule
from validated.tables.catalog import Catalog, mentions
from validated.tables.table import Table, matching

SEQ = "_validated_seq"


@row_rule("each row meets {condition}", judges_nulls=True)
def expect_rows_to_meet_condition(table: Table, catalog: Catalog, condition: str) -> Joined:
    """Find the rows for which a SQL condition is false. As in a CHECK constraint, null passes."""
    failing = catalog.query(f"select {SEQ} from {{batch}} where not ({condition}\n)", table, f"seq as {SEQ}")
    named = [name for name in table.names if mentions(condition, name)]
    return Joined(table.looking_up("seq", failing), "not is_found", named)


@row_rule("no rows come from {unexpected_rows_query}", judges_nulls=True)
def unexpected_rows_expectation(table: Table, catalog: Catalog, unexpected_rows_query: str) -> Verdict:
    returned = Table.of_query(table.engine, catalog.query(unexpected_rows_query, table))
    if not (count := returned.count()):
        return Verdict(True, 0)
    found = _the_same_rows(table, returned, count)
    if found and not set(table.names) <= set(returned.names):
        # An aggregate may equal one row's value by chance. Then taking that row away does not help.
        rest = catalog.query(unexpected_rows_query, found.where("not is_found"))
        found = None if Table.of_query(table.engine, rest).count() else found
    return Verdict(False, count, culprits=found and found.where("is_found"), evidence=returned)


@table_rule("{base_query} gives the same rows as {comparison_query}", observes_nothing=True)
def expect_query_results_to_match_comparison(
    table: Table,
    catalog: Catalog,
    base_query: str,
    comparison_query: str,
    comparison_data_source_name: str = "",  # both queries run where the table is
    mostly: Share = 1,
) -> Verdict:
    base, other = (
        Table.of_query(table.engine, catalog.query(query, table)) for query in (base_query, comparison_query)
    )
    most = max(base.count(), other.count())
    pairs = [Column(base, a).comparable(Column(other, b)) for a, b in zip(base.fields, other.fields, strict=False)]
    keys = [pair for pair in pairs if pair]
    differing = base
    if len(keys) == len(base.fields) == len(other.fields):
        ours, theirs = (table.engine.json_array([table.engine.text(key[side]) for key in keys]) for side in (0, 1))
        nth = f"row_number() over (partition by {ours} order by seq)"
        numbered = f"select *, {ours} as whole, {nth} as nth from {base.relation}"
        counted = f"select {theirs} as whole, count(*) as copies from {other.relation} group by 1"
        joined = f"(select * from ({numbered}) as ours left join ({counted}) as theirs using (whole)) as joined"
        differing = replace(base, relation=joined).where("nth > coalesce(copies, 0)")
    matched = base.count() - differing.count()
    percent = (1 - matched / most) * 100 if most else 0.0
    found = {"unexpected_count": most - matched, "unexpected_percent": percent}
    success = is_mostly_met(most, most - matched, mostly)
    return Verdict(success, None, found, evidence=differing if matched < most else None)


def _the_same_rows(table: Table, returned: Table, count: int) -> Table | None:
    """The table, with `is_found` for the rows that a query returned, if its columns tell exactly which they are."""
    ours = dict(zip(table.names, table.typed(), strict=True))
    named = zip((matching(name, table.names) for name in returned.names), returned.typed(), strict=True)
    if not (shared := {ours[name]: theirs for name, theirs in named if name is not None}):
        return None
    our_key, their_key = (
        table.engine.json_array(list(map(table.engine.text, side))) for side in (shared, shared.values())
    )
    found = table.looking_up(our_key, f"select {their_key} from {returned.relation}")
    exact = found.where("is_found").measure("count(*)", "count(distinct sought)") == (
        count,
        *returned.measure(f"count(distinct {their_key})"),
    )
    return found if exact else None
