"""`make bench`."""

import compileall
import tempfile
from pathlib import Path

import click

from benchmarks import loaders, records
from benchmarks.loaders import Bench, Loader
from benchmarks.timing import Timing
from devtools import postgres


@click.command()
@click.option("--records", "total", default=1_000_000, show_default=True)
@click.option("--tries", default=3, show_default=True, help="The best one counts.")
def main(total: int, tries: int) -> None:
    for package in ("validated", "target_validated"):
        compileall.compile_dir(package, quiet=1)
    with tempfile.TemporaryDirectory() as folder, postgres.database() as url:
        bench = Bench(Path(folder), url)
        streams = {
            size: records.write_stream(
                bench.folder / f"{size}.singer", records.products_schema(), records.products(size)
            )
            for size in (total, total // 10, 1)
        }

        def best(loader: Loader, size: int) -> Timing:
            timings = []
            for _ in range(tries):
                bench.clear()
                timings.append(loader.load(bench, streams[size], size))
            return min(timings)

        print("| Into | Target | Records a second | Peak MB | Ours is faster by |\n|---|---|--:|--:|--:|")
        for place, ours, peer in [
            ("CSV", loaders.OURS_CSV, loaders.MELTANO_CSV),
            ("Postgres", loaders.OURS_POSTGRES, loaders.PIPELINEWISE),
        ]:
            our_time, peer_time = best(ours, total), best(peer, total // 10)
            our_rate, peer_rate = total / our_time.seconds, total // 10 / (peer_time.seconds - best(peer, 1).seconds)
            print(f"| {place} | {ours.name} | {our_rate:,.0f} | {our_time.megabytes:.0f} | |")
            print(
                f"| {place} | {peer.name} | {peer_rate:,.0f} | {peer_time.megabytes:.0f} | {our_rate / peer_rate:.1f} |"
            )


main()
