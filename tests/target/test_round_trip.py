"""Generated schemas and records read back equal, and the counts add up."""

from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

from harness import DATE, DATE_TIME, INTEGER, NUMBER, TEXT, loads, record, schema
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12) | st.sampled_from(
    ["", "null", "\\N", "=1", '"', "a,b", "\r", " "]
)
DECIMALS = st.builds(
    lambda digits, scale: Decimal(f"{digits}e{scale}"), st.integers(-(10**45), 10**45), st.integers(-50, 9)
)
ZONES = st.integers(-15 * 60, 15 * 60).map(lambda minutes: timezone(timedelta(minutes=minutes)))
INSTANTS = st.datetimes(timezones=ZONES).filter(lambda moment: 1 < moment.year < 9999)
JSON = st.recursive(
    st.booleans() | st.integers() | DECIMALS | TEXTS,
    lambda inner: st.lists(inner | st.none(), max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=5,
)
# A column's schema, its values, and how to read one from its text.
KINDS = [
    (TEXT, TEXTS, str),
    (INTEGER, st.integers(-(10**25), 10**25), int),
    (NUMBER, DECIMALS, Decimal),
    ({"type": ["boolean", "null"]}, st.booleans(), loads),
    (DATE, st.dates(), date.fromisoformat),
    (DATE_TIME, INSTANTS, datetime.fromisoformat),
    ({}, JSON, loads),
]


@st.composite
def tables(draw):
    kinds = draw(st.dictionaries(TEXTS.map("c{}".format), st.sampled_from(KINDS), min_size=1, max_size=6))
    values = {name: strategy | st.none() for name, (_, strategy, _) in kinds.items()}
    keys = st.integers(0, 9) | st.just("no integer")
    return kinds, draw(st.lists(st.fixed_dictionaries({"id": keys}, optional=values), min_size=1, max_size=12))


def spelled(fields):
    return {name: value.isoformat() if isinstance(value, date) else value for name, value in fields.items()}


def test_round_trip(target):
    runs = iter(range(1000))

    @seed(1)
    @settings(max_examples=6, deadline=None, database=None, phases=[Phase.generate], suppress_health_check=HealthCheck)
    @given(st.lists(tables(), min_size=6, max_size=6))
    def check(generated):
        streams = {f"t{next(runs)}": table for table in generated}
        messages = []
        for name, (kinds, records) in streams.items():
            properties = {"id": INTEGER} | {column: rule for column, (rule, _, _) in kinds.items()}
            messages += [schema(properties, stream=name), *(record(spelled(fields), name) for fields in records)]
        chosen = {name: {"mode": "upsert"} for name in streams}

        for _ in range(2):  # the second run merges into what the first stored
            run = target.feed(
                messages, escape_formulas=False, on_invalid="quarantine", max_rejected_percent=100, streams=chosen
            )
            assert run.exit_code == 0, run.stderr

        for name, (kinds, records) in streams.items():
            good = [fields for fields in records if fields["id"] != "no integer"]
            latest = {fields["id"]: {column: fields.get(column) for column in kinds} for fields in good}
            stored = {
                int(row["id"]): {column: row[column] and read(row[column]) for column, (_, _, read) in kinds.items()}
                for row in target.rows(name)
            }
            counts = run.result["streams"][name]
            assert stored == latest
            assert (counts["received"], counts["rejected"]) == (len(records), len(records) - len(good))
            assert counts["loaded"] == len(latest) == len(target.rows(name))

    check()
