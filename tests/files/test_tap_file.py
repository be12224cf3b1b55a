import gzip
import json
from decimal import Decimal

import pytest
from harness import INTEGER, NUMBER, command, loads, rule

CLEAN = 'id,name,price,day,ok\n1,Miloš,1099.5,2031-01-13,true\n2,"a,b\n""c""",0.25,2031-02-01,false\n3,,,,\n'
RECORDS = [
    {"id": 1, "name": "Miloš", "price": Decimal("1099.5"), "day": "2031-01-13", "ok": True},
    {"id": 2, "name": 'a,b\n"c"', "price": Decimal("0.25"), "day": "2031-02-01", "ok": False},
    {"id": 3, "name": None, "price": None, "day": None, "ok": None},
]
SEMICOLONS = 'id;name;price;day;ok\n1;Miloš;1.099,5;13.01.2031;WAHR\n2;"a,b\n""c""";0,25;01.02.2031;FALSCH\n3;;;;\n'
SAVED_AS = {
    "clean": CLEAN.encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": CLEAN.replace("\n", "\r").replace("b\r", "b\n").encode(),
    "utf-16": CLEAN.replace(",", "\t").replace("a\tb", "a,b").encode("utf-16"),
    "utf-32": CLEAN.encode("utf-32"),
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons": SEMICOLONS.encode(),
    "typed": CLEAN.replace(",", ", ").replace("a, b", "a,b").encode(),
    "sep line": f"sep=;\n{SEMICOLONS}".encode(),
    "title": f"Parts, 2031\n\n{CLEAN}".encode(),
    "padded title": f"Parts;;;;\n;;;;\n{SEMICOLONS}".encode(),
    "empty rows": CLEAN.replace("\n3", "\n\n,,,,\n3").encode() + b"\n\n",
    "trailing columns": CLEAN.replace("ok\n", "ok,,\n").replace("true", "true,,").encode(),
    "spaces": CLEAN.replace("id,name,", " id , name ,").replace("1099.5", " 1099.5 ").encode(),
    "american": CLEAN.replace("1099.5", '"1,099.5"')
    .replace("2031-01-13", "1/13/2031")
    .replace("2031-02-01", "2/1/2031")
    .encode(),
    "words": CLEAN.replace("2031-01-13", "13 Jan 2031")
    .replace("2031-02-01", '"February 1, 2031"')
    .replace("true", "TRUE")
    .encode(),
}


def tap(folder, content=None, *arguments, name="parts.csv", **settings):
    if content is not None:
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (folder / "tap.json").write_text(json.dumps({"streams": [{"path": name} | settings]}))
    return command(folder, "tap-file", "--config", "tap.json", *arguments)


def assert_stopped(run, *words, exit_code=3):
    assert (run.exit_code, run.records) == (exit_code, []) and run.messages[-1]["value"]["currently_syncing"]
    assert all(word in run.stderr for word in words), run.stderr


@pytest.mark.parametrize("form", SAVED_AS)
def test_file_as_people_save_it(tmp_path, form):
    run = tap(tmp_path, SAVED_AS[form])

    assert run.records == RECORDS, run.stderr
    assert ("title line" in run.stderr) == ("title" in form or "sep" in form)


def test_types_come_from_whole_columns_and_change_no_value(tmp_path):
    last = {
        "zip": ("101", "0101"),
        "state": ("1", "NA"),
        "late": (1, Decimal("0.1234567890123456789012345678901234567890")),
        "long": (1, 10**40),
        "signed": ("-7", "-007"),
        "version": ("1.2.10", "1.2.11"),
        "phone": ("+31612345678", "+31612345679"),
        "gene": ("12", "1E5"),
        "country": ("NO", "NO"),
        "hash": ("#1", " padded "),
        "day": ("2031-01-01", "2031-02-30"),
        "at": ("2031-01-01T10:00:00+01:00", "2031-01-01T10:00:00.123456789Z"),
    }
    usual, odd = ({name: pair[place] for name, pair in last.items()} for place in (0, 1))
    rows = [last, *[usual.values()] * 3000, odd.values()]

    run = tap(tmp_path, "".join(",".join(map(str, row)) + "\n" for row in rows))

    assert (run.records[0], run.records[-1]) == (usual, odd)
    assert '"state" of parts.csv stays text, since parts.csv line 3002 has no number' in run.stderr


def test_accountants_negatives(tmp_path):
    assert [str(row["n"]) for row in tap(tmp_path, "n\n(1.50)\n2.50-\n+.5\n").records] == ["-1.50", "-2.50", "0.5"]


def test_other_spellings_of_times(tmp_path):
    run = tap(tmp_path, "at\n13/1/2031 12:05 AM\n2031-01-13 14:30:15.5+00\n13-Jan-2031\n")

    assert [row["at"] for row in run.records] == [
        "2031-01-13T00:05:00",
        "2031-01-13T14:30:15.5+00:00",
        "2031-01-13T00:00:00",
    ]


@pytest.mark.parametrize(
    "spellings",
    [
        {
            "2031-01-13 14:30:15": "2031-01-13T14:30:15",
            " 2031-01-13 14:30:15.25-03 ": "2031-01-13T14:30:15.25-03:00",
            "2031-01-13 00:00:00+05:30": "2031-01-13T00:00:00+05:30",
        },
        {
            "1/2/2031 1:05:09 pm utc ": "2031-01-02T13:05:09Z",
            "12/13/2031 12:00 PM -0530": "2031-12-13T12:00:00-05:30",
            "1-13-2031": "2031-01-13T00:00:00",
            "2031/10/1T9:00": "2031-10-01T09:00:00",
        },
    ],
)
def test_times_become_iso(tmp_path, spellings):
    assert [row["at"] for row in tap(tmp_path, "\n".join(["at", *spellings])).records] == list(spellings.values())


def test_one_column_with_decimal_commas(tmp_path):
    assert tap(tmp_path, "n\n1,5\n2,25\n").records == [{"n": Decimal("1.5")}, {"n": Decimal("2.25")}]


@pytest.mark.parametrize(
    ("content", "setting", "value"),
    [
        ("id,v\n1,01/02/2031\n", {"date_order": "DMY"}, "2031-02-01"),
        ("id,v\n1,01/13/2031\n2,13/01/2031\n", {"date_order": "MDY"}, "2031-01-13"),
        ("id;v\n1;1.234\n", {"decimal_mark": ","}, 1234),
    ],
)
def test_ambiguous_column_stops_the_tap_until_a_setting_settles_it(tmp_path, content, setting, value):
    assert_stopped(tap(tmp_path, content), '"v"', *setting)

    assert tap(tmp_path, **setting).records[0]["v"] == value


def test_settings(tmp_path):
    settings = {"delimiter": ":", "encoding": "cp1250", "null_values": ["N/A"], "lowercase_columns": True}

    run = tap(
        tmp_path, "ID:Name\nN/A:ř\n2:x\n".encode("cp1250"), name="my-parts.txt", key_properties=["name"], **settings
    )

    assert run.records == [{"id": None, "name": "ř"}, {"id": 2, "name": "x"}]
    assert [(one["stream"], one["key_properties"]) for one in run.messages if one["type"] == "SCHEMA"] == [
        ("my_parts", ["name"])
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a\n" + "é\n".encode() * 2_000_000 + b"\xe9\n", ["Line 2,000,002 of parts.csv", '"encoding"']),
        (b"PK\x03\x04\x14\x00", ["damaged"]),
        (bytes(range(256)), ["binary"]),
        (gzip.compress(CLEAN.encode())[:-9], ["cut short"]),
        (b"", ["is empty"]),
        (b'a,b\n1,2\n3,"open\n4,5\n', ["line 3 of parts.csv", "quote"]),
        (None, ["There is no file parts.csv"]),
    ],
    ids=range(7),
)
def test_unreadable_file(tmp_path, content, words):
    assert_stopped(tap(tmp_path, content), *words)


def test_glob_that_matches_nothing(tmp_path):
    assert_stopped(tap(tmp_path, name="*.csv"), "No file matches *.csv")


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("parts.csv", 'id,n,s\n01,1,"a\nb"\n2,2\n3,3,c,extra\n4,four,d\n5,"1,5",e\n', [4, 5, 6]),
        ("parts.jsonl", '{"id": 1}\n\n{"id": \n[1]\n{"id": 4, "n": "four"}\n{"id": 5, "n": 1.5}\n', [3, 4, 5]),
    ],
)
def test_bad_rows_are_rejected_by_the_target_with_their_file_and_line(target, name, content, lines):
    tapped = tap(target.folder, content, name=name, schema={"properties": {"id": INTEGER, "n": NUMBER}})

    run = target.feed(tapped.stdout.encode(), on_invalid="quarantine", max_rejected_percent=100)

    assert (target.ids(), target.column("n")[1]) == ([1, 5], "1.5")
    assert [message["source"] for message in run.rejected] == [f"{name} line {line}" for line in lines]
    assert f"{name} line {lines[0]}" in run.rejected[0]["errors"][0]["message"] and f"{name} line" in run.stderr


def test_json_lines_from_stdin_keep_their_values(tmp_path):
    lines = '{"n": 1, "at": "2031-01-01", "v": 1}\n{"n": 0.10000000000000000000001, "v": "x", "deep": {"a": [1]}}\n'

    run = command(tmp_path, "tap-file", stdin=lines.encode())

    properties = run.messages[2]["schema"]["properties"]
    assert run.records == list(map(loads, lines.splitlines()))
    assert (properties["n"]["type"][0], properties["at"]["format"], properties["deep"]) == ("number", "date", {})


def test_each_file_on_the_command_line_is_a_stream(tmp_path):
    (tmp_path / "a-b.tsv").write_text("x\ty\n1\t2\n")
    (tmp_path / "c.csv.gz").write_bytes(gzip.compress(b"x\n3\n"))

    run = command(tmp_path, "tap-file", "a-b.tsv", "c.csv.gz")

    assert [(one["stream"], one["record"]) for one in run.messages if "record" in one] == [
        ("a_b", {"x": 1, "y": 2}),
        ("c", {"x": 3}),
    ]


def test_discovery_and_catalog(tmp_path):
    catalog = loads(tap(tmp_path, "a,b\n1,2\n", "--discover").stdout)
    catalog["streams"][0]["metadata"][2]["metadata"]["selected"] = False
    (tmp_path / "catalog.json").write_text(json.dumps(catalog))

    assert tap(tmp_path, None, "--catalog", "catalog.json").records == [{"a": 1}]


def test_incremental(tmp_path):
    def again():
        run = tap(tmp_path, None, "--state", "state.json", name="day-*.csv", incremental=True)
        (tmp_path / "state.json").write_text(json.dumps(run.messages[-1]["value"]))
        return run

    (tmp_path / "state.json").touch()
    (tmp_path / "day-1.csv").write_text("a\n1\n")
    assert again().records == [{"a": 1}]
    assert again().records == []
    (tmp_path / "day-2.csv").write_text("b,a\n2,3\n")
    assert again().records == [{"b": 2, "a": 3}]
    (tmp_path / "day-1.csv").write_text("a\n9\n")
    assert_stopped(again(), "day-1.csv has changed")


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("Sales report, January\n\nid,qty\n1,2\n2,3\n", {"id": 1, "qty": 2}),
        ("Sales report, January\nid,qty,unit\n1,2,kg\n2,3,kg\n", {"id": 1, "qty": 2, "unit": "kg"}),
        ("Our shops\nname,city\nA,Rome\nB,Oslo\n", {"name": "A", "city": "Rome"}),
        ("name,city\n\nA,Rome\nB,Oslo\n", {"name": "A", "city": "Rome"}),
        ('id,kg,sizes\n1,1.250,"38,40"\n2,12.5,"42,44"\n', {"id": 1, "kg": Decimal("1.250"), "sizes": "38,40"}),
    ],
)
def test_first_record(tmp_path, content, first):
    assert tap(tmp_path, content).records[0] == first


def test_title_that_may_be_a_header_stops_the_tap(tmp_path):
    assert_stopped(tap(tmp_path, "name\nSmith, John\nDoe, Jane\n"), "header_line")

    assert tap(tmp_path, header_line=1).records == [{"name": "Smith, John"}, {"name": "Doe, Jane"}]


def test_stray_cell_does_not_change_how_the_others_are_read(tmp_path):
    run = tap(tmp_path, 'id,w\n1,1.250\n2,2.125\n3,"3,5"\n', schema={"properties": {"w": NUMBER}})

    assert [row["w"] for row in run.records] == [Decimal("1.25"), Decimal("2.125"), "3,5"]


def test_one_file_does_not_settle_the_numbers_of_another_kind_of_file(tmp_path):
    (tmp_path / "a.csv").write_text("id;p\n1;1,234\n")
    (tmp_path / "b.csv").write_text("id,p\n3,2.5\n")

    assert_stopped(tap(tmp_path, name="*.csv"), "decimal_mark")


def test_encoding_is_never_guessed(tmp_path):
    assert_stopped(tap(tmp_path, "name\nÁlvaro\n".encode() + b"Ren\xe9\n"), "Line 3", '"encoding"')


@pytest.mark.parametrize("header", ["id,n", '"id","n"'])
def test_second_header_with_its_own_bom_is_no_row(tmp_path, header):
    first, second, third = tap(tmp_path, f"\ufeff{header}\n1,a\n\ufeff{header}\n2,b\n").records

    assert (first["id"], third["id"]) == (1, 2) and second["_malformed"].startswith("a second header")


def test_stray_cell_and_impossible_date_are_named_by_their_lines(tmp_path):
    assert "parts.csv line 2 has no number" in tap(tmp_path, "id,cost\n3,n/a\n4,5\n").stderr
    assert_stopped(tap(tmp_path, "id,day\n1,13.01.2031\n2,30.02.2031\n3,14.01.2031\n"), "line 3", "date_order")


def test_rows_that_break_a_rule_are_shown_with_their_file_and_line(csv):
    sent = tap(csv.folder, "id,cost\n1,5\n2,-1\n").stdout.encode()

    run = csv.feed(sent, stream={"expectations": [rule("column_values_to_be_between", column="cost", min_value=0)]})

    assert [sample["place"] for sample in run.verdicts[0]["samples"]] == ["parts.csv line 3"]


def test_gzip_file_that_expands_past_the_limit_is_refused(tmp_path):
    member = gzip.compress(b"1\n" * (1 << 22))
    (tmp_path / "some.csv.gz").write_bytes(gzip.compress(b"n\n" + b"1\n" * 5000))
    (tmp_path / "endless.csv.gz").write_bytes(gzip.compress(b"n\n") + member * 40)

    refused = command(tmp_path, "tap-file", "endless.csv.gz")

    assert refused.exit_code == 3 and "expands to more than 400 times" in refused.stderr
    assert len(command(tmp_path, "tap-file", "some.csv.gz").records) == 5000
