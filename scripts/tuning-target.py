#!/usr/bin/env python3
"""Compares the race among the 200 variants of examples/tuning.rs with measuring them all."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

TOLERANCE = 1.03
MOST_TIME = 1 / 5
# A variant that came this near to the best when all were measured is measured again, for longer.
CONTENDING = 1.15


class Run(NamedTuple):
    seconds: float
    best: str
    over_best: dict[str, float]


def run(binary: str, *flags: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.json")
        start = time.monotonic()
        command = [binary, "--bench", "--json", str(path), *flags]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        seconds = time.monotonic() - start
        cases: list[dict[str, Any]] = json.loads(path.read_text())["cases"]
    best = next(case["id"] for case in cases if case["variant"]["rank"] == "best")
    return Run(seconds, best, {case["id"]: case["variant"]["over_best"] for case in cases})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="from `cargo build --release --example tuning`")
    parser.add_argument("--runs", type=int, default=10)
    args = parser.parse_args()

    races = [run(args.binary) for _ in range(args.runs)]
    everything = run(args.binary, "--finalists", "all")
    near = [case for case, ratio in everything.over_best.items() if ratio < CONTENDING]
    contending = sorted({*near, *(race.best for race in races)})
    truth = run(args.binary, "--finalists", "all", "--max-time", "1", "--exact", *contending)

    least = min(truth.over_best.values())
    losses = [truth.over_best[race.best] / least for race in races]
    for race, loss in zip(races, losses, strict=True):
        print(f"  {race.seconds:.1f} s: {race.best}, {loss - 1:.1%} behind the best")
    good = sum(ratio / least <= TOLERANCE for ratio in truth.over_best.values())
    hits = sum(loss <= TOLERANCE for loss in losses)
    share = statistics.mean(race.seconds for race in races) / everything.seconds
    print(f"{good} of {len(everything.over_best)} variants are within 3% of the best")
    print(f"{hits} of {args.runs} races found one")
    print(f"a race took {share:.2f} of the {everything.seconds:.1f} s for measuring all")
    return 0 if hits >= 0.9 * args.runs and share <= MOST_TIME else 1


if __name__ == "__main__":
    sys.exit(main())
