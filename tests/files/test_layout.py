"""A CSV file gives the right table, or a stop that names the setting which settles it."""

import pytest
from reading import notes, refusal, table

PARTS = "id|part / 1|bolt / 2|nut"
PLACES = "name|city / Ann|Rome / Bob|Oslo"
READ = {
    "surplus empty cell": (
        "id,amount,fee,note\n1,950,5,\n2,1,250,7,\n3,300,2,late\n",
        "id|amount|fee|note / 1|950|5| / 5 cells, not 4: 2,1,250,7, / 3|300|2|late",
    ),
    "two shifted rows of three": (
        "id,n,note\n1,1,250,\n2,2,500,\n3,9,\n",
        "id|n|note / 4 cells, not 3: 1,1,250, / 4 cells, not 3: 2,2,500, / 3|9|",
    ),
    "every row ends in a comma": ("id,part\n1,bolt,\n2,nut,\n", PARTS),
    "shifted among such rows": ("id,part\n1,bolt,\n2,nut,\n3,a,b,\n", f"{PARTS} / 4 cells, not 2: 3,a,b,"),
    "shifted into padding": ("id,part,\n1,bolt,\n2,nut,\n3,a,b\n", f"{PARTS} / 3 cells, not 2: 3,a,b"),
    "padded title": (
        "Depot list,,\n,,\ncode,name,\n11,Bolts,steel\n12,Nuts,brass\n",
        "code|name|column_3 / 11|Bolts|steel / 12|Nuts|brass",
    ),
    "title with other delimiters": ("Parts; all | new\nid,part\n1,bolt\n2,nut\n", PARTS),
    "title with a comma": ("Parts, all of them\nid;part\n1;bolt\n2;nut\n", PARTS),
    "title as wide as the table": ("Parts, all of them\nid,part\n1,bolt\n2,nut\n", PARTS),
    "title wider than the table": ("Made by,Ann on Monday, at noon\nid,n\n1,5\n2,6\n", "id|n / 1|5 / 2|6"),
    "title longer than the table": ("A b\nC d\nE f\nG h\nI j\nid,part\n1,bolt\n2,nut\n", PARTS),
    "title above no rows": ("Parts today\n\nid,part\n", "id|part"),
    "title above one column": ("Price list\n\ncost\n1\n2\n3\n4\n5\n", "cost / 1 / 2 / 3 / 4 / 5"),
    "labels with values": (
        "Account:;123\nOwner:;Ann\n\nid;part;n\n1;bolt;5\n2;nut;6\n",
        "id|part|n / 1|bolt|5 / 2|nut|6",
    ),
    "comments": ("# station export, v2\n# units: mm\nday,rain\n1,0.5\n2,1.5\n", "day|rain / 1|0.5 / 2|1.5"),
    "comment above words": ("# export, v2\nname,city\nAnn,Rome\nBob,Oslo\n", PLACES),
    "many comments": ("# a;b;c\n" * 300 + "id,part\n1,bolt\n2,nut\n", PARTS),
    "comment above one column": ("# our parts\npart\nbolt\n", "part / bolt"),
    "# below the header": (
        "colour,name\n#fff,white\n# no more\n",
        "colour|name / #fff|white / 1 cell, not 2: # no more",
    ),
    "header with #": ("# run 1\n# day,rain\n1,0.5\n2,1.5\n", "# day|rain / 1|0.5 / 2|1.5"),
    "header with # above words": ("#name,city\nAnn,Rome\nBob,Oslo\n", f"#{PLACES}"),
    "one column with #": ("#count\n5\n", "#count / 5"),
    "header of years": ("land,2030,2031\nNL,1.5,2\nBE,3,4\n", "land|2030|2031 / NL|1.5|2 / BE|3|4"),
    "header of years alone": ("2030,2031\n15,20\n", "2030|2031 / 15|20"),
    "header of dates": ("land,2031-01-01\nNL,15\n", "land|2031-01-01 / NL|15"),
    "header of sizes": ("id,38,40\n1,5,6\n", "id|38|40 / 1|5|6"),
    "unnamed index": (",part\n0,bolt\n1,nut\n", "column_1|part / 0|bolt / 1|nut"),
    "unnamed index of words": (",city,team\nAnn,Rome,Tax\n", "column_1|city|team / Ann|Rome|Tax"),
    "empty corner": (",Mon am,Tue am\nHall,Ann,Bob\n", "column_1|Mon am|Tue am / Hall|Ann|Bob"),
    "phrase over the last column": (",Our parts\nid,part\n1,bolt\n2,nut\n", PARTS),
    "keys and values": ("key,value\ncolour,red\nage,31\nsize,17\n", "key|value / colour|red / age|31 / size|17"),
    "placeholders in the first row": (
        "part,n,kg\nbolt,n/a,-\nnut,1,2\npin,3,4\n",
        "part|n|kg / bolt|n/a|- / nut|1|2 / pin|3|4",
    ),
    "double spacing": ("id,part\r\r\n1,bolt\r\r\n2,nut\r\r\n", PARTS),
    "space after some commas": (
        'id, part, note\n1, bolt, long\n2, nut,"small, grey"\n',
        "id|part|note / 1|bolt|long / 2|nut|small, grey",
    ),
    "spaces in the header alone": ("name, city\nAnn,Rome\nBob,Oslo\n", PLACES),
    "space before a quote": ('id,part\n1, "a, b"\n', "id|part / 1|a, b"),
    "space after a quote": ('"id" , "part"\n"1" , "a" \n', "id|part / 1|a"),
    "spaces in the first rows alone": ("name, city\nAnn, Rome\nBob,Oslo\n", PLACES),
    "title above a blank column": ("Our parts\nid,note\n1,\n2,\n", "id|note / 1| / 2|"),
    "label with a date": ("Exported,2031-01-05\n\nid,part\n1,bolt\n2,nut\n", PARTS),
    "firm named Total": ("firm,n\nAcme,5\nTotal Oil,5\n", "firm|n / Acme|5 / Total Oil|5"),
    "spaces and a blank last cell": ("id, part\n1, bolt\n2, \n", "id|part / 1|bolt / 2|"),
    "space that is text": ("id,part\n1, bolt\n", "id|part / 1| bolt"),
    "commas in names and numbers": ("kg, net;m, long\n1,5;2,5\n", "kg, net|m, long / 1,5|2,5"),
    "lists in cells": ("a,b\n1;2;3,4;5;6\n", "a|b / 1;2;3|4;5;6"),
    "one column with a comma": ("team\nArt\nTax, Law\nWar\n", "team / Art / Tax, Law / War"),
    "one column with a surplus cell": ("id\n1\n2\n3,4\n", "id / 1 / 2 / 2 cells, not 1: 3,4"),
    "single quotes": ("'id','part'\n1,'a, b'\n", "id|part / 1|a, b"),
    "inches": ('id\tpart\n1\tpipe 3"\n2\tpipe 4"\n', 'id|part / 1|pipe 3" / 2|pipe 4"'),
    "address of two lines": ('id,to\n1,"High St\nLeeds, UK"\n', "id|to / 1|High St\nLeeds, UK"),
}
STRAY_QUOTES = 'id\tpart\tsize\n1\t"long nail\t20\n2\tnut\t30\n3\tpipe 3"\t40\n'
UNQUOTED = 'id|part|size / 1|"long nail|20 / 2|nut|30 / 3|pipe 3"|40'
# The file, some words of the refusal, the settings that it names, and the table that they give.
ASKED = {
    "first line is data": (
        "1,bolt\n2,nut\n",
        "no header: line 1",
        {"header_line": 0, "columns": ["id", "part"]},
        PARTS,
    ),
    "one row of data": ("1,bolt\n", "no header", {"header_line": 0}, "column_1|column_2 / 1|bolt"),
    "codes and no header": ("AB-1,x\nCD-22,y\n", "no header", {"columns": ["a", "b"]}, "a|b / AB-1|x / CD-22|y"),
    "years that are data": ("a,2030\nb,2031\n", "no header", {"header_line": 1}, "a|2030 / b|2031"),
    "words that repeat": ("a,red\nb,red\nc,red\n", "no header", {"columns": ["k", "v"]}, "k|v / a|red / b|red / c|red"),
    "title and no header": (
        "Our parts\n\n1;bolt\n2;nut\n",
        "to 1, and give",
        {"header_line": 1, "columns": ["id", "part"]},
        PARTS,
    ),
    "rows are no title": (
        "part,colour\nbolt,red\npin,green,x\ncap,grey,4\nrod,teal,2\n",
        "line 1 or on line 3",
        {"header_line": 3},
        "pin|green|x / cap|grey|4 / rod|teal|2",
    ),
    "words are no title": (
        "part\nbolt\nnut\npin,x\ncap,4\nrod,2\n",
        "line 1 or on line 4",
        {"header_line": 4},
        "pin|x / cap|4 / rod|2",
    ),
    "two tables": ("id,n\n1,5\n2,6\n\na,b,c\n1,2,3\n", "line 1 or on line 5", {"header_line": 5}, "a|b|c / 1|2|3"),
    "header of two lines": (
        "left,,right,\nx,y,x,y\n1,2,3,4\n5,6,7,8\n",
        "line 2",
        {"header_line": 2, "columns": [*"abcd"]},
        "a|b|c|d / 1|2|3|4 / 5|6|7|8",
    ),
    "row of units": (
        "part,mass\n,kg\nbolt,1\nnut,2\n",
        "line 2",
        {"header_line": 2, "columns": ["part", "kg"]},
        "part|kg / bolt|1 / nut|2",
    ),
    "units above few rows": (
        "part,mass\nname,kg\nbolt,1\n",
        "line 1 or on line 2",
        {"header_line": 2, "columns": ["part", "kg"]},
        "part|kg / bolt|1",
    ),
    "dashes below the header": (
        "id,part\n--,----\n1,bolt\n2,nut\n",
        "line 1 or on line 2",
        {"header_line": 2, "columns": ["id", "part"]},
        PARTS,
    ),
    "title over the last column": (",Staff\nname,city\nAnn,Rome\nBob,Oslo\n", "line 2", {"header_line": 2}, PLACES),
    "title spread over the table": (
        "Our staff,,May 2031\nname,city,team\nAnn,Rome,Tax\n",
        "line 1 or on line 2",
        {"header_line": 2},
        "name|city|team / Ann|Rome|Tax",
    ),
    "groups above words": (
        "left,,right,\nk,l,m,n\na,b,c,d\n",
        "line 1 or on line 2",
        {"header_line": 2},
        "k|l|m|n / a|b|c|d",
    ),
    "full title above words": ("Acme,May\nname,city\nAnn,Rome\nBob,Oslo\n", "line 2", {"header_line": 2}, PLACES),
    "second table of words": ("k,n\na,4\nb,7\n\nname,city\nAnn,Rome\nBob,Oslo\n", "line 5", {"header_line": 5}, PLACES),
    "thousands as a unit": (
        "part,cost\n,$000\nbolt,1\nnut,2\n",
        "line 2",
        {"header_line": 2, "columns": ["part", "cost"]},
        "part|cost / bolt|1 / nut|2",
    ),
    "code above numbers": ("A7,3.5\n12,0.2\n", "no header", {"columns": ["k", "v"]}, "k|v / A7|3.5 / 12|0.2"),
    "date above names": ("Made,2031-01-05\nid,part\n1,bolt\n2,nut\n", "line 1 or on line 2", {"header_line": 2}, PARTS),
    "one column of lists": ("tag list\na;b\nc;d\n", "line 1 or on line 2", {"header_line": 1}, "tag list / a;b / c;d"),
    "stray quotes among words": (
        'a,b\n"x,y\nz,y\nw",y\n',
        "lines 2 to 4",
        {"quotechar": ""},
        'a|b / "x|y / z|y / w"|y',
    ),
    "comment or header": (
        "# name,city\nAnn,Rome\nBob,Oslo\n",
        "line 1 or on line 2",
        {"header_line": 1},
        f"# {PLACES}",
    ),
    "too few names": (
        "part\tn\na\tx\t1\nb\ty\t2\n",
        "2 names, but the rows of t.csv have 3",
        {"header_line": 1, "columns": [*"kvn"]},
        "k|v|n / a|x|1 / b|y|2",
    ),
    "too many names": ("id,part,ok\n1,bolt\n2,nut\n", "3 names", {"header_line": 1, "columns": ["id", "part"]}, PARTS),
    "stray quotes in a tsv": (STRAY_QUOTES, "lines 2 to 4", {"quotechar": ""}, UNQUOTED),
    "stray quotes in a csv": (STRAY_QUOTES.replace("\t", ","), "lines 2 to 4", {"quotechar": ""}, UNQUOTED),
    "quotes that are meant": ('a,b\n1,"x\n2,y"\n', "lines 2 to 3", {"quotechar": '"'}, "a|b / 1|x\n2,y"),
    "quoted word": ('id\tpart\n1\t"Big" nut\n', "line 2", {"quotechar": ""}, 'id|part / 1|"Big" nut'),
    "column in single quotes": ("id,part\n1,'bolt'\n2,'nut'\n", "single quotes", {"quotechar": "'"}, PARTS),
    "backslash before a quote": (
        'id|part\n1|"bolt \\"long\\" type"\n2|C:\\temp\\\\a\\|b\n',
        "line 2",
        {"escapechar": "\\"},
        'id|part / 1|bolt "long" type / 2|C:\\temp\\a|b',
    ),
}


@pytest.mark.parametrize("case", READ)
def test_file_that_needs_no_setting(case):
    content, expected = READ[case]

    assert table(content) == expected


@pytest.mark.parametrize("case", ASKED)
def test_file_that_stops_until_a_setting_settles_it(case):
    content, cause, settings, expected = ASKED[case]

    said = refusal(table, content)

    assert cause in said and all(f'"{name}"' in said for name in settings), said
    assert table(content, **settings) == expected


def test_stray_quotes_far_down_the_file():
    content = STRAY_QUOTES.replace("\n", "\n" + "0\tpin\t5\n" * 20_000, 1)

    assert "lines 20,002 to 20,004" in refusal(table, content)


def test_tab_as_two_characters():
    assert table("a,b\tc\n1,2\t3\n", delimiter="\\t") == "a,b|c / 1,2|3"


def test_columns_alone_do_not_make_a_row_of_a_header():
    assert '"header_line"' in refusal(table, "id,part\n1,bolt\n", columns=["a", "b"])


def test_empty_file_with_no_header_has_no_rows():
    assert table("", header_line=0, columns=["a", "b"]) == "a|b"


@pytest.mark.parametrize(
    ("last", "is_skipped"),
    [
        ("Total,,1020.09,3", True),
        ('Grand total:,,"$1,020.09",', True),
        (",Summe,1020.1,3\n,,,\n", True),
        ("TOTAL,,1020.09", True),
        ("Total,,1020.19,3", False),
        ("Total,,1020.09,4", False),
        ("3,pin,1020.09,3", False),
    ],
)
def test_last_row_is_skipped_if_it_says_total_and_adds_up(last, is_skipped):
    content = f'id,part,cost,n\n1,bolt,"1,019.99",1\n2,nut,0.1,2\n{last}\n'

    assert table(content).count(" / ") == (2 if is_skipped else 3)
    assert ("Skipped the row of totals on line 4 of t.csv." in notes(content)) == is_skipped


def test_totals_of_a_long_file_with_decimal_commas():
    content = "part;cost\n" + "bolt;0,25\nnut;-0,05\n" * 10_000 + "Gesamt;2.000,00\n"

    assert table(content).endswith("nut|-0,05") and notes(content) == [
        "Skipped the row of totals on line 20,002 of t.csv."
    ]
