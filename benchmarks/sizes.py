"""`make bench-sizes`: each interface on ten rows, on a million and on ten million."""

import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import figures, interfaces, loaders
from benchmarks.bench import Bench
from benchmarks.timing import Timing, time_process
from devtools import postgres

TRIES = {10: 5, 1_000_000: 2, 10_000_000: 1}  # by size


def jobs(bench: Bench) -> dict[str, Callable[[], Timing]]:
    def run(work: str, command: interfaces.Command) -> Timing:
        timing = time_process(command, bench.output)
        bench.require_stored(bench.size if work.endswith("into Postgres") else 0)
        return timing

    pipes = {"A pipe into CSV": loaders.OURS_CSV, "A pipe into Postgres": loaders.OURS_POSTGRES}
    commands = interfaces.each_way_in(bench, bench.csv(bench.size))
    return {work: partial(loader.load, bench, "clean", bench.size) for work, loader in pipes.items()} | {
        work: partial(run, work, command) for work, command in commands.items()
    }


if __name__ == "__main__":
    timings: dict[str, list[Timing]] = defaultdict(list)
    for size, tries in TRIES.items():
        with tempfile.TemporaryDirectory() as scratch, postgres.database() as url:
            named = jobs(sized := Bench(Path(scratch), url, size, tries))
            for name, best in zip(named, sized.best(list(named.values())), strict=True):
                timings[name].append(best)
    rows = [["Seconds (peak MB)", *(f"{size:,} rows" for size in TRIES)], ["---", *["--:"] * len(TRIES)]]
    rows += [[name, *(f"{one.seconds:.2f} ({one.megabytes:.0f})" for one in found)] for name, found in timings.items()]
    print(table := "\n".join(f"| {' | '.join(row)} |" for row in rows))
    figures.put_in_manual("sizes", table)
