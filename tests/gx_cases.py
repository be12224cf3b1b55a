"""Cases with Great Expectations' answers, for every engine to give."""

import json
import math
from datetime import datetime

from harness import CASES, encode, pipeline, record, schema


def read(name):
    return [json.loads(line) for line in (CASES / "gx" / name).read_text().splitlines()]


ONE_TABLE, TWO_TABLES = read("cases.jsonl"), read("two_table_cases.jsonl")


def by_table(cases):
    """Cases that share their rows can share a run."""
    groups = {}
    for case in cases:
        groups.setdefault(json.dumps([case["schema"], case["records"], case.get("other")]), []).append(case)
    return list(groups.values())


def through_the_target(csv, cases):
    """Each case's verdict, from one run with a stream for each table."""
    groups = by_table(cases)
    messages, streams = [], {}
    for number, (first, *_) in enumerate(groups):
        name = f"t{number}"
        messages += [schema(first["schema"]["properties"], [], name), *(record(row, name) for row in first["records"])]
        streams[name] = {"expectations": [case["expectation"] for case in groups[number]]}
    run = csv.feed(messages, streams=streams)
    assert run.exit_code in (0, 1), run.stderr
    return [
        pair
        for group, stream in zip(groups, run.result["streams"].values(), strict=True)
        for pair in zip(group, stream["validation"]["results"], strict=True)
    ]


def disagreements(answers):
    return [
        (case["id"], case["success"], case["result"], verdict["success"], verdict["result"], verdict["exception_info"])
        for case, verdict in answers
        if verdict["success"] != case["success"]
        or verdict["exception_info"]["raised_exception"]
        or not all(alike(value, verdict["result"].get(key, "absent")) for key, value in case["result"].items())
    ]


def alike(expected, found):
    if isinstance(expected, dict):
        return isinstance(found, dict) and alike(sorted(expected.items()), sorted(found.items()))
    if isinstance(expected, list | tuple):
        return (
            isinstance(found, list | tuple)
            and len(found) == len(expected)
            and all(map(alike, expected, found, strict=True))
        )
    if isinstance(expected, float) and found is not None and not isinstance(found, str):
        return math.isclose(expected, found, rel_tol=1e-9, abs_tol=1e-12)
    if isinstance(expected, str) and isinstance(found, str) and expected[10:11] == "T":
        return datetime.fromisoformat(expected) == datetime.fromisoformat(found)
    return expected == found


def through_a_pipeline(folder, cases, place, program=("validated",), **settings):
    """Each case's verdict, from one check step for each table. `place` stores a table and returns its source."""
    groups, steps, sources = by_table(cases), {}, {}
    for number, group in enumerate(groups):
        name, other = f"t{number}", f"other{number}"
        sources |= place(name, group[0]) | (place(other, group[0]["other"]) if "other" in group[0] else {})
        suite = json.dumps([case["expectation"] for case in group])
        suite = suite.replace("FROM records", f"FROM {name}").replace("FROM other", f"FROM {other}")
        steps[name] = {"check": name, "suite": json.loads(suite.replace('"other"', f'"{other}"'))}
    run = pipeline(folder, steps, program=program, sources=sources, **settings)
    assert run.exit_code in (0, 1), run.stderr
    return [
        pair
        for number, group in enumerate(groups)
        for pair in zip(
            group, run.result["steps"][f"t{number}"]["streams"][f"t{number}"]["validation"]["results"], strict=True
        )
    ]


def as_json_lines(folder):
    def place(name, table):
        (folder / f"{name}.jsonl").write_bytes(encode(table["records"]))
        return {name: {"path": f"{name}.jsonl", "schema": table["schema"]}}

    return place
