#!/usr/bin/env python3
"""Times the built-in kernels against Python's libraries, on one thread and on all.

With `--prepared`, it times the prepared products against MKL and dense products instead.

Other flags go to the benchmarks, as in `--op spmm --tag irregular`.
"""

import argparse
import json
import math
import os
import shlex
import subprocess
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
# Libraries for one kind of op get a column of their own. These are their packages.
SPECIALISTS = {"graphblas": "suitesparse-graphblas", "fast_histogram": "fast-histogram"}
PEERS = ["scipy", "torch", "jax", *SPECIALISTS]
TAGS = "short,long,multidim,manyinputs,static_runtime"
PREPARED_CONTENDERS = {
    name + form for name in ("opbench", "mkl") for form in ("", "_unprepared", "_preparing")
}
# Small joins measure the cost of a call, so the large ones get a line of their own.
LARGE_JOIN_BYTES = 4_000_000

Json = dict[str, Any]


class SpeedUp(NamedTuple):
    """Our kernel over the fastest peer at one config."""

    ratio: float
    peer: str
    ours: Json


def install(venv: Path, peers: list[str]) -> Path:
    """Makes sure that `venv` has the peers' libraries, and gives its interpreter."""
    python = venv / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    packages = [SPECIALISTS.get(peer, peer) for peer in peers]
    probe = f"from importlib.metadata import version; list(map(version, {packages}))"
    if subprocess.run([python, "-c", probe], stderr=subprocess.DEVNULL).returncode != 0:
        project = tomllib.loads((ROOT / "python" / "pyproject.toml").read_text())["project"]
        wanted = [name for peer in peers for name in project["optional-dependencies"][peer]]
        subprocess.run(
            [python, "-m", "pip", "install", *project["dependencies"], *wanted], check=True
        )
    return python


def measure(command: list[str], tags: str, threads: int, flags: list[str], file: Path) -> int:
    """Runs our kernels and the peers, without the Rust rivals. Gives the exit code."""
    for flag, default in [("--tag", tags), ("--device", "cpu")]:
        if not any(given.partition("=")[0] == flag for given in flags):
            flags = [flag, default, *flags]
    command = [*command, *flags, f"--threads={threads}", f"--json={file}"]
    file.unlink(missing_ok=True)
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    return subprocess.run(command, cwd=ROOT, env=environment).returncode


def speed_ups(cases: list[Json], of_specialists: bool) -> Iterator[SpeedUp]:
    """Each peer's `versus` is its time over ours, from samples taken in turn."""
    rivals = defaultdict(list)
    for case in cases:
        if case["versus"] and (case["contender"] in SPECIALISTS) == of_specialists:
            rivals[case["versus"]["id"]].append((case["versus"]["ratio"], case["contender"]))
    for case in cases:
        if case["contender"] == "opbench" and rivals[case["id"]]:
            yield SpeedUp(*min(rivals[case["id"]]), case)


def lines_of(case: Json) -> Iterator[str]:
    op = case["op"]
    if not op.endswith("_prepared"):
        yield f"{op}, files" if "matrix" in case["params"] else op
    if op == "cat" and case["outputs"]["out"]["bytes"] > LARGE_JOIN_BYTES:
        yield "cat > 4 MB"


def mean_and_worst(ratios: list[float]) -> str:
    return f"{geometric_mean(ratios):>6.2f}x {min(ratios):>6.2f}x" if ratios else f"{'-':>15}"


def report(runs: list[Json]) -> None:
    lines: dict[tuple[str, int], dict[bool, list[SpeedUp]]] = defaultdict(lambda: defaultdict(list))
    for results in runs:
        for of_specialists in False, True:
            for speed_up in speed_ups(results["cases"], of_specialists):
                for line in lines_of(speed_up.ours):
                    lines[line, results["machine"]["threads"]][of_specialists].append(speed_up)
    if not lines:
        return
    print("\nSpeed-up over the fastest peer, and over GraphBLAS or fast-histogram: mean, worst")
    print(f"{'op':<18} threads  cases  {'peers':>15}  {'specialist':>15}  limit  worst case")
    for (op, threads), columns in sorted(lines.items()):
        cases = columns[False] or columns[True]
        worst = min(cases, key=lambda case: case.ratio)
        shares = [case.ours["limit"]["share"] for case in cases if case.ours["limit"]]
        share = f"{median(shares):.0%}" if shares else "-"
        figures = (mean_and_worst([case.ratio for case in columns[it]]) for it in (False, True))
        print(
            f"{op:<18} {threads:>7}  {len(cases):>5}  {'  '.join(figures)}"
            f"  {share:>5}  {worst.peer} at {worst.ours['id'].split('/', 2)[2]}"
        )


def calls_to_pay(times: dict[str, float], name: str) -> float:
    """After how many products preparing has saved its own time."""
    saved = times[f"{name}_unprepared"] - times[name]
    # A smaller gain than this is noise.
    gains = saved > 0.05 * times[name]
    return (times[f"{name}_preparing"] - times[name]) / saved if gains else math.inf


def prepared_groups(runs: list[Json]) -> Iterator[tuple[int, Json, dict[str, float]]]:
    """For each config: the threads, our case, and each contender's time over the baseline's."""
    for results in runs:
        groups: dict[tuple[str, str], dict[str, Json]] = defaultdict(dict)
        for case in results["cases"]:
            if case["op"].endswith("_prepared") and case["time_ns"]:
                groups[case["op"], json.dumps(case["params"])][case["contender"]] = case
        for cases in filter(lambda cases: "opbench" in cases, groups.values()):
            times = {
                name: it["versus"]["ratio"] if it["versus"] else 1.0 for name, it in cases.items()
            }
            yield results["machine"]["threads"], cases["opbench"], times


def report_prepared(runs: list[Json]) -> None:
    lines: dict[tuple[str, int], list[dict[str, float]]] = defaultdict(list)
    for threads, ours, times in prepared_groups(runs):
        if times.keys() >= PREPARED_CONTENDERS:
            lines[ours["op"], threads].append(times)
    if not lines:
        return
    print("\nSpeed-up over MKL's faster form, and over our own single call")
    print("Preparing pays after the median number of calls, among the cases where it ever does")
    print(f"{'op':<14} threads  cases  geo. mean   worst  one call  ours pays       MKL's pays")
    for (op, threads), cases in sorted(lines.items()):
        ratios = [min(times["mkl"], times["mkl_unprepared"]) / times["opbench"] for times in cases]
        gain = geometric_mean(times["opbench_unprepared"] / times["opbench"] for times in cases)
        pays = []
        for name in "opbench", "mkl":
            calls = list(filter(math.isfinite, (calls_to_pay(times, name) for times in cases)))
            pays.append(f"{math.ceil(median(calls))} in {len(calls)} cases" if calls else "never")
        print(
            f"{op:<14} {threads:>7}  {len(cases):>5}  {geometric_mean(ratios):>8.2f}x"
            f"  {min(ratios):>5.2f}x  {gain:>7.2f}x  {pays[0]:<14}  {pays[1]}"
        )


def report_pruned(runs: list[Json]) -> None:
    """For the matrices that are full enough to have dense rivals."""
    lines: dict[tuple[int, int], list[list[float]]] = defaultdict(list)
    for threads, ours, times in prepared_groups(runs):
        if times.keys() >= {"mkl", "mkl_unprepared", "mkl_dense", "numpy_dense"}:
            sparse = min(times["mkl"], times["mkl_unprepared"]) / times["opbench"]
            dense = min(times["mkl_dense"], times["numpy_dense"]) / times["opbench"]
            zeros = round(100 * ours["inputs"]["a"]["sparsity"])
            lines[threads, zeros].append([sparse, dense, min(sparse, dense)])
    if not lines:
        return
    print("\nSpeed-up of the prepared spmm: mean, worst")
    print(f"threads  zeros  cases  {'MKL, sparse':>15}  {'dense':>15}  {'the better':>15}")
    for (threads, zeros), cases in sorted(lines.items()):
        figures = (mean_and_worst(list(column)) for column in zip(*cases, strict=True))
        print(f"{threads:>7}  {zeros:>4}%  {len(cases):>5}  {'  '.join(figures)}")


def report_all(files: list[Path]) -> None:
    runs = [json.loads(file.read_text()) for file in files]
    for write in report, report_prepared, report_pruned:
        write(runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--venv", type=Path, default=TARGET / "peers", help="made and filled if need be")
    add("--binary", type=Path, help="a built `ops` benchmark, to run in place of cargo")
    add("--threads", type=int, nargs="+", help="the thread counts (default: 1 and all)")
    add("--peers", nargs="+", choices=PEERS, default=PEERS, help="scipy brings NumPy too")
    add("--prepared", action="store_true", help="time the prepared products against MKL")
    add("--report", type=Path, nargs="+", metavar="JSON", help="only sum up these earlier results")
    args, flags = parser.parse_known_args()
    if args.report:
        report_all(args.report)
        return 0

    peers = ["mkl"] if args.prepared else args.peers
    python = install(args.venv.absolute(), peers)
    cargo = ["cargo", "bench", "--package", "opbench", "--bench", "ops", "--"]
    command = [str(args.binary.absolute()), "--bench"] if args.binary else cargo
    command += [f"--peer={shlex.quote(str(python))} -m opbench.peers.{peer}" for peer in peers]
    command.append("_prepared/opbench" if args.prepared else "/opbench/")
    files, worst_code = [], 0
    for threads in args.threads or sorted({1, available_threads()}):
        file = TARGET / "opbench" / f"{'prepared' if args.prepared else 'peers'}-{threads}.json"
        code = measure(command, "prepared" if args.prepared else TAGS, threads, flags, file)
        if not file.exists():
            return code
        files.append(file)
        worst_code = max(worst_code, code)
    report_all(files)
    print("The results are in", ", ".join(map(str, files)))
    return worst_code


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
