"""The figures as a table and a chart, and their place in the manual."""

import re
from html import escape
from pathlib import Path

from benchmarks.bench import Comparison

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
HEADER = "| Work | Our seconds | Our peak MB | Compared with | Its seconds | Ratio |\n|---|--:|--:|---|--:|---|"
ROW_HEIGHT, LABELS, BARS = 40, 350, 340


def row(found: Comparison) -> str:
    ratio = (
        f"{found.ratio:.1f} times as fast"
        if found.is_peer and found.ratio >= 1
        else f"{1 / found.ratio:.2f} times the time"
    )
    ours = f"{found.ours.seconds:.2f} | {found.ours.megabytes:.0f}"
    return f"| {found.work} | {ours} | {found.other} | {found.other_seconds:.2f} | {ratio} |"


def chart(comparisons: list[Comparison]) -> str:
    with_peers = [found for found in comparisons if found.is_peer]
    scale = BARS / max(found.ratio for found in with_peers)
    width, height = LABELS + BARS + 90, ROW_HEIGHT * len(with_peers) + 50
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}"',
        ' font-family="sans-serif" font-size="13">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        '<text x="12" y="24" font-weight="bold">How many times as fast as each peer</text>',
    ]
    for place, found in enumerate(with_peers):
        top, work, other = (
            42 + place * ROW_HEIGHT,
            *(escape(text.replace("`", "")) for text in (found.work, found.other)),
        )
        lines += [
            f'<text x="12" y="{top + 12}">{work}</text>',
            f'<text x="12" y="{top + 27}" fill="#5b6577" font-size="11">{other}</text>',
            f'<rect x="{LABELS}" y="{top + 3}" width="{found.ratio * scale:.0f}" height="22" rx="3" fill="#2b5fc7"/>',
            f'<text x="{LABELS + found.ratio * scale + 6:.0f}" y="{top + 19}">{found.ratio:.1f} times</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])


def put_in_manual(name: str, table: str) -> None:
    block = rf"(?s)(<!-- measured: {name} -->\n).*?(<!-- end -->)"
    PAGE.write_text(re.sub(block, lambda found: f"{found[1]}{table}\n{found[2]}", PAGE.read_text()))
