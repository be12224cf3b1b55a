"""`make docs`: the parts of the manual that come from the code."""

import re
from pathlib import Path

from tap_diaper import settings as diaper_settings
from target_validated import peer_settings, settings
from validated.about import settings_table

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))


def generated() -> dict[str, str]:
    refused = [f"| `{key}` | {advice} |" for key, (_, advice) in peer_settings.REFUSED.items()]
    return {
        "target settings": settings_table(settings.Settings),
        "stream settings": settings_table(settings.StreamSettings),
        "tap-diaper settings": settings_table(diaper_settings.Settings),
        "translated keys": _listing(peer_settings.TRANSLATED),
        "ignored keys": _listing(peer_settings.IGNORED),
        "refused keys": "\n".join(["| Key | Instead |", "|---|---|", *refused]),
    }


def up_to_date(page: str) -> str:
    parts = generated()
    return re.sub(
        r"(?s)(<!-- generated: (.*?) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{parts[found[2]]}\n{found[3]}",
        page,
    )


def _listing(keys: list[str]) -> str:
    return ", ".join(f"`{key}`" for key in sorted(keys))


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(up_to_date(path.read_text()))
