"""Print timings as Markdown tables. Run nothing else meanwhile."""

import argparse
import re
import tempfile
import warnings
from functools import partial
from pathlib import Path

from benchmarks import features, large, processes, targets
from benchmarks.clock import header, megabytes, process, row, seconds, shown

TABLES = {"fits": features.fits, "results": features.results, "files": features.files, "commands": processes.commands}


def measure(job, folder, memory=True):
    if callable(job):
        return seconds(job), megabytes(job) if memory else None
    return min(process(job, folder)[:2] for _ in range(2))


def table(jobs, sizes, only, with_peers, folder):
    cells = {}
    for rows in sizes:
        for name, ours, rivals in jobs(rows, folder):
            if re.search(only, name):
                duration, peak = measure(ours, folder)
                cell = f"{shown(duration)}, {peak:.0f} MB"
                if rivals and with_peers:
                    best, peer = min((measure(job, folder, False)[0], peer) for peer, job in rivals.items())
                    cell += f" ({best / duration:.1f}x {peer})"
                cells.setdefault(name, {})[rows] = cell
    header("Job", *(f"{rows:,} rows" for rows in sizes))
    for name, found in cells.items():
        row(name, *(found.get(rows, "") for rows in sizes))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="+", choices=[*TABLES, "families", "extras", "large"])
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--only", default="", help="a pattern that picks jobs by name")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for group in options.groups:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            others = {"families": targets.families, "extras": targets.extras, "large": partial(large.streaming, folder)}
            if group in others:
                others[group]()
            else:
                table(TABLES[group], options.rows, options.only, not options.no_peers, folder)


if __name__ == "__main__":
    main()
