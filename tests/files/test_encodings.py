"""A file is UTF-8 or what its BOM says. For any other, the message is enough to choose the encoding."""

import json
import re

import pytest
from harness import command, rule
from reading import refusal, table

FROM_EXCEL = {"cp1252": "Crème", "cp1250": "Łódź", "cp1251": "Москва", "mac-roman": "Zürich"}


@pytest.mark.parametrize(("encoding", "word"), FROM_EXCEL.items())
def test_only_the_right_encoding_shows_the_right_word(encoding, word):
    content = f"id;city\r\n1;Rome\r\n2;{word}\r\n".encode(encoding)

    said = refusal(table, content)

    assert "Line 3 of t.csv is not UTF-8" in said and "--encoding" in said and '"encoding"' in said
    assert re.findall(rf'([\w-]+) \([\w ]+\) reads "{word}"', said) == [encoding]
    assert table(content, encoding=encoding) == f"id|city / 1|Rome / 2|{word}"


def test_words_that_tell_encodings_apart_are_shown_first():
    content = "city\nKraków\nTarnów\nRzeszów\nChorzów\nPoznań\n".encode("cp1250")

    assert 'cp1250 (Central European Windows) reads "Poznań' in refusal(table, content)


def test_stray_byte_in_utf8_is_not_met_with_another_encoding():
    said = refusal(table, b"id,name\n1,Jos\xc3\xa9\n2,caf\xe9\n")

    assert "Line 3" in said and "Correct that line" in said and "cp1252" not in said


@pytest.mark.parametrize("setting", [None, "cp1252"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_bom_decides(encoding, setting):
    assert table("\ufeffid\tcity\r\n1\tŁódź\r\n".encode(encoding), encoding=setting) == "id|city / 1|Łódź"


@pytest.mark.parametrize("setting", [None, "utf-16"])
def test_utf16_with_no_bom(setting):
    content = "id,city\n1,Łódź\n".encode("utf-16-le")

    assert '"utf-16-le"' in refusal(table, content, encoding=setting)
    assert table(content, encoding="utf-16-le") == "id|city / 1|Łódź"


def test_flag_of_each_command(tmp_path):
    (tmp_path / "t.csv").write_bytes("miejscowość\nŁódź\n".encode("cp1250"))
    rules = [rule("column_values_to_be_in_set", column="miejscowość", value_set=["Łódź"])]
    (tmp_path / "suite.json").write_text(json.dumps({"expectations": rules}))
    (tmp_path / "private.json").write_text('{"show_values": false}')
    check, given = ["validated", "check", "t.csv", "--suite", "suite.json"], ["--encoding", "cp1250"]

    refused = command(tmp_path, *check, "--config", "private.json")

    assert refused.exit_code == 3 and "cp1250" in refused.stderr and "Łódź" not in refused.stderr
    assert command(tmp_path, *check, *given).exit_code == 0
    assert command(tmp_path, "tap-file", "t.csv", *given).records == [{"miejscowość": "Łódź"}]
    suggested = json.loads(command(tmp_path, "validated", "suggest", "t.csv", *given).stdout)
    assert suggested["expectations"][0]["kwargs"]["column_set"] == ["miejscowość"]
