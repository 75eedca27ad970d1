#!/usr/bin/env python3
"""Measures opbench itself: how often its verdicts are wrong, and what it costs.

All steps but `edits` need this first:
    cargo build --release --features criterion --example calibration --example calibration-criterion
"""

import argparse
import collections
import contextlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import edited_crate

Case = dict[str, Any]
CHECKOUT = Path(__file__).resolve().parent.parent
EDITS = 5
RUNS_OF_COPIES = 5


@dataclass
class Programs:
    """Runs copies of the examples in a scratch folder, where their baselines go too."""

    built: Path
    scratch: Path

    def path(self, name: str = "calibration", extra_percent: int = 0) -> Path:
        copy = self.scratch / f"{name}+{extra_percent}"
        return copy if copy.exists() else Path(shutil.copy(self.built / name, copy))

    def call(self, program: Path, *flags: str) -> tuple[str, float]:
        """What the program printed, and the seconds that it took."""
        variables = {**os.environ, "CARGO_TARGET_DIR": str(self.scratch)}
        start = time.perf_counter()
        printed = subprocess.check_output(
            [program, "--bench", *flags], cwd=self.scratch, env=variables, text=True
        )
        return printed, time.perf_counter() - start

    def run(self, *flags: str, extra_percent: int = 0) -> tuple[list[Case], float]:
        results = self.scratch / "results.json"
        program = self.path(extra_percent=extra_percent)
        _, seconds = self.call(program, "--json", str(results), *flags)
        return json.loads(results.read_text())["cases"], seconds


def tally(label: str, field: str, cases: list[Case], seconds: float) -> None:
    comparisons = [case[field] for case in cases if case[field]]
    verdicts = collections.Counter(comparison["verdict"] for comparison in comparisons)
    ratios = sorted(comparison["ratio"] for comparison in comparisons)
    print(
        f"{label}: {dict(verdicts.most_common())}; ratios {ratios[0]:.3f} to {ratios[-1]:.3f}, "
        f"median {statistics.median(ratios):.3f}; {seconds / len(cases):.2f} s a case"
    )


def pairs(programs: Programs) -> None:
    for op, label in [("same", "one function"), ("more", "3% more")]:
        tally(label, "versus", *programs.run("--op", op))
    copies(programs)


def copies(programs: Programs) -> None:
    runs = [programs.run("--op", "copies") for _ in range(RUNS_OF_COPIES)]
    cases = [case for own, _ in runs for case in own]
    tally("two copies", "versus", cases, sum(seconds for _, seconds in runs))


def edits(programs: Programs) -> None:
    """Commits a crate, and compares several edits of it with the commit and its baseline."""
    crate, results = programs.scratch / "edited", programs.scratch / "results.json"
    variables = {"CARGO_TARGET_DIR": str(CHECKOUT / "target/calibration"), **os.environ}

    def run(*command: str) -> float:
        start = time.perf_counter()
        done = subprocess.run(command, cwd=crate, env=variables, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stdout + done.stderr)
        return time.perf_counter() - start

    edited_crate.write(crate, CHECKOUT, edit=0)
    run("git", "init", "--quiet")
    run("git", "add", "--all")
    run("git", "-c", "user.name=opbench", "-c", "user.email=", "commit", "--quiet", "-m", "Start")
    bench = ["cargo", "bench", "--quiet", "--", "--json", str(results)]
    run(*bench, "--save-baseline", "start", "kept_", "slowed_")
    others = {"--against": "HEAD", "--baseline": "start"}
    cases: dict[str, list[Case]] = {flag: [] for flag in others}
    seconds = dict.fromkeys(others, 0.0)
    for edit in range(1, EDITS + 1):
        edited_crate.write(crate, CHECKOUT, edit)
        ours = run("cargo", "bench", "--quiet", "--no-run")
        theirs = run(*bench, "--against", "HEAD", "new_")
        print(f"edit {edit}: {ours:.1f} s to build, and {theirs:.1f} s for the revision")
        for flag, other in others.items():
            seconds[flag] += run(*bench, flag, other, "kept_", "slowed_")
            cases[flag] += json.loads(results.read_text())["cases"]
    for flag in others:
        tally_edits(flag, cases[flag], seconds[flag])


def tally_edits(flag: str, cases: list[Case], seconds: float) -> None:
    for kind, label in [("kept", "untouched"), ("slowed", "5% more work")]:
        own = [case for case in cases if case["op"].startswith(kind)]
        tally(f"{flag}, {label}", "change", own, seconds * len(own) / len(cases))
        same_code = sum(case["change"].get("placement") == "same_code" for case in own)
        print(f"  the same machine code in {same_code}")
        expected = "same" if kind == "kept" else "slower"
        missed = (case["op"] for case in own if case["change"]["verdict"] != expected)
        print(f"  not `{expected}`: {dict(collections.Counter(missed))}")


def baseline(programs: Programs) -> None:
    programs.run("--tag", "builds", "--save-baseline", "first")
    results = programs.run("--tag", "builds", "--baseline", "first")
    tally("--baseline, unchanged", "change", *results)


def criterion(programs: Programs) -> None:
    flags = ["--noplot", "--color", "never"]
    programs.call(programs.path("calibration-criterion"), *flags, "--save-baseline", "first")
    for percent in [0, 5]:
        program = programs.path("calibration-criterion", percent)
        printed, seconds = programs.call(program, *flags, "--baseline", "first")
        verdicts = re.findall("improved|regressed|No change|within noise", printed)
        counts = dict(collections.Counter(verdicts))
        print(f"criterion, {percent}% more: {counts}; {seconds / len(verdicts):.1f} s a case")


def clock(programs: Programs) -> None:
    for op in ["spin", "extremes", "tiny"]:
        cases, seconds = programs.run("--op", op)
        times = (f"{case['id']} {case['time_ns']['median']:.1f} ns" for case in cases)
        print(f"{', '.join(times)}; {seconds:.2f} s in all")


def supervision(programs: Programs) -> None:
    groups = ["--op", "many", "--set", "steps=" + ",".join(map(str, range(1000))), "--check"]
    modes = {"supervised": [], "in process": ["--in-process"]}
    times: dict[str, list[float]] = {mode: [] for mode in modes}
    for mode, flags in [*modes.items()] * 15:
        times[mode].append(programs.run("--op", "tiny", *flags)[0][0]["time_ns"]["median"])
    for mode, flags in modes.items():
        seconds = programs.run(*groups, *flags)[1]
        print(
            f"{mode}: {seconds:.3f} ms a group; tiny kernel {statistics.median(times[mode]):.2f} ns"
            f" ({min(times[mode]):.2f} to {max(times[mode]):.2f})"
        )


def listing(programs: Programs) -> None:
    for op in ["many", "draws"]:
        command = [str(programs.path()), "--bench", "--list", "--op", op]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            lines = sum(1 for _ in process.stdout or [])
            usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - start
        print(f"--list --op {op}: {lines} lines, {seconds:.2f} s, {usage.ru_maxrss / 1000:.0f} MB")


def fill(programs: Programs) -> None:
    """Needs PyTorch."""
    import torch

    tensor = torch.zeros(1 << 25)
    for threads in [1, os.cpu_count() or 1]:
        torch.set_num_threads(threads)
        theirs = statistics.median(timeit.repeat(tensor.uniform_, number=1, repeat=5))
        cases, _ = programs.run("--op", "fill", "--threads", str(threads))
        ours = cases[0]["time_ns"]["median"] / 1e9
        print(f"fill, {threads} threads: {ours * 1e3:.0f} ms; PyTorch {theirs * 1e3:.0f} ms")


@contextlib.contextmanager
def busy_loop() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def main() -> None:
    steps: list[Callable[[Programs], None]]
    steps = [pairs, copies, edits, baseline, criterion, clock, supervision, listing, fill]
    named = {step.__name__: step for step in steps}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="+", choices=list(named))
    parser.add_argument("--busy", action="store_true", help="keep one core busy meanwhile")
    default = CHECKOUT / "target/release/examples"
    parser.add_argument("--built", type=Path, default=default, help="the examples' folder")
    args = parser.parse_args()
    load = busy_loop() if args.busy else contextlib.nullcontext()
    with tempfile.TemporaryDirectory() as scratch, load:
        for name in args.steps:
            named[name](Programs(args.built, Path(scratch)))


if __name__ == "__main__":
    main()
