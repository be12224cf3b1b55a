"""Where a pipeline's steps go in its drawing: top to bottom, each below those that it comes after."""

import re
from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter
from statistics import fmean

from validated.result import StepResult

WIDTH, GAP_X, GAP_Y = 156, 16, 40
LINE_CHARACTERS, LINE_HEIGHT = 18, 16


@dataclass(frozen=True)
class Drawing:
    boxes: dict[str, tuple[float, float]]  # each step's top left corner
    edges: list[str]  # SVG paths
    width: int
    height: int
    box: tuple[int, int]
    labels: dict[str, list[str]]  # each step's name, in lines


def lay_out(steps: dict[str, StepResult]) -> Drawing:
    labels = {
        name: re.findall(rf".{{1,{LINE_CHARACTERS}}}$|.{{6,{LINE_CHARACTERS - 1}}}[-_]|.{{{LINE_CHARACTERS}}}", name)
        for name in steps
    }
    height = 32 + LINE_HEIGHT * max(map(len, labels.values()), default=1)
    depths: dict[str, int] = {}
    for name in TopologicalSorter({name: step.after for name, step in steps.items()}).static_order():
        depths[name] = max((depths[earlier] + 1 for earlier in steps[name].after), default=0)
    rows = defaultdict(list)
    for name in steps:
        rows[depths[name]].append(name)
    width = max(map(len, rows.values()), default=1) * (WIDTH + GAP_X)
    boxes: dict[str, tuple[float, float]] = {}
    for depth in sorted(rows):
        row = sorted(rows[depth], key=lambda name: fmean([boxes[earlier][0] for earlier in steps[name].after] or [0]))
        left = (width - len(row) * (WIDTH + GAP_X) + GAP_X) / 2
        boxes |= {
            name: (left + place * (WIDTH + GAP_X), 2 + depth * (height + GAP_Y)) for place, name in enumerate(row)
        }
    edges = [_edge(boxes[earlier], boxes[name], height) for name, step in steps.items() for earlier in step.after]
    return Drawing(boxes, edges, width, max(len(rows) * (height + GAP_Y) - GAP_Y, 0) + 4, (WIDTH, height), labels)


def _edge(above: tuple[float, float], below: tuple[float, float], height: int) -> str:
    x1, y1, x2, y2 = above[0] + WIDTH / 2, above[1] + height, below[0] + WIDTH / 2, below[1]
    if y2 - y1 > GAP_Y and abs(x2 - x1) < WIDTH:  # around the rows between, rather than behind them
        side = min(x1, x2) - WIDTH * 0.72
        return f"M{x1},{y1} C{side},{y1 + GAP_Y / 2} {side},{y2 - GAP_Y / 2} {x2},{y2}"
    return f"M{x1},{y1} C{x1},{y1 + GAP_Y * 0.7} {x2},{y2 - GAP_Y * 0.7} {x2},{y2}"
