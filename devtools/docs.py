"""`make docs`: the parts of the manual that come from the code."""

import json
import re
import sys
from itertools import groupby
from pathlib import Path
from string import Formatter

from tap_diaper import settings as diaper_settings
from tap_file import settings as file_settings
from tap_rest import settings as rest_settings
from target_validated import peer_settings, settings
from validated.base import config
from validated.base.about import settings_table
from validated.base.settings import RejectSettings
from validated.expectations.entries import known_kwargs
from validated.expectations.rule import Rule
from validated.expectations.rules import RULES
from validated.files.options import FileOptions
from validated.loading.settings import StreamSettings
from validated.pipeline.definition import PipelineSettings
from validated.pipeline.step import StepSettings

SETTINGS_SCHEMA = Path(__file__).parents[1] / "docs/target-validated.schema.json"
PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))


def generated() -> dict[str, str]:
    refused = [f"| `{key}` | {advice} |" for key, (_, advice) in peer_settings.REFUSED.items()]
    return {
        "shared settings": settings_table(RejectSettings),
        "target settings": settings_table(settings.Settings, without=RejectSettings),
        "file settings": settings_table(FileOptions),
        "tap-file settings": settings_table(file_settings.FileStream, without=FileOptions),
        "pipeline settings": settings_table(PipelineSettings, without=RejectSettings),
        "step settings": settings_table(StepSettings),
        "rules": _rules(),
        "stream settings": settings_table(StreamSettings),
        "tap-diaper settings": settings_table(diaper_settings.Settings),
        "tap-rest settings": settings_table(rest_settings.Settings),
        "tap-rest streams": settings_table(rest_settings.ApiStream),
        "translated keys": _listing(peer_settings.TRANSLATED),
        "ignored keys": _listing(peer_settings.IGNORED),
        "refused keys": "\n".join(["| Key | Instead |", "|---|---|", *refused]),
    }


def settings_schema() -> str:
    return json.dumps(config.json_schema(settings.Settings), indent=2) + "\n"


def up_to_date(page: str) -> str:
    parts = generated()
    return re.sub(
        r"(?s)(<!-- generated: (.*?) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{parts[found[2]]}\n{found[3]}",
        page,
    )


def _rules() -> str:
    """Each module of rules is a section, headed by its docstring."""
    order = ["values", "text", "pairs", "aggregates", "distributions", "tables", "integrity", "queries"]
    rules = sorted(RULES.values(), key=lambda rule: order.index(rule.function.__module__.rpartition(".")[2]))
    sections = [
        "\n".join(
            [
                f"## {sys.modules[module].__doc__}\n",
                "| Type | Expects that | Arguments |",
                "|---|---|---|",
                *map(_rule, alike),
            ]
        )
        for module, alike in groupby(rules, lambda rule: rule.function.__module__)
    ]
    return "\n\n".join(sections)


def _rule(rule: Rule) -> str:
    pieces = Formatter().parse(rule.sentence)
    sentence = "".join(text + (f"*{name}*" if name and not words else "") for text, name, words, _ in pieces)
    return f"| `{rule.name}` | {sentence.replace('*bounds*', 'within bounds')} | {', '.join(known_kwargs(rule))} |"


def _listing(keys: list[str]) -> str:
    return ", ".join(f"`{key}`" for key in sorted(keys))


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(up_to_date(path.read_text()))
    SETTINGS_SCHEMA.write_text(settings_schema())
