#!/usr/bin/env python3
"""Compares the totals of `--workload` with the truth, which is measured in turn with them.

Run it with a Python that has `python[record]`, after
`cargo build --release --example decoding --example decoding-loop --example transformer`.
"""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
SMOL, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"
# A peer runs beside a function of each op. One variant of each is enough for that.
LENDERS = ["tiled[ROWS=1,LANES=32]", "tiled[KEYS=8,WIDTH=64]", "lanes[LANES=64]", "table[LANES=8]"]

# For each line of the report: the truth, and what opbench says.
Pairs = dict[str, tuple[float, float]]


def record(model: str, path: Path) -> None:
    command = [sys.executable, "-m", "opbench.record", model, "-o", str(path)]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def results(program: Path, workload: Path, *flags: str) -> Any:
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        command = [str(program), "--bench", "--workload", str(workload), "--json", file.name]
        subprocess.run([*command, *flags], stdout=subprocess.DEVNULL, check=True)
        return json.loads(Path(file.name).read_text())


def total(run: Any, contender: str, phase: str | None = None) -> float:
    key = (contender, phase, None)
    (found,) = (it for it in run["totals"] if (it["contender"], it["phase"], it["op"]) == key)
    return float(found["time_ns"][0])


def against_a_loop(examples: Path, recording: Path) -> Pairs:
    pairs = {}
    tables = {"recording": recording, "typed-in table": ROOT / "examples/decoding/smollm2.csv"}
    for source, table in tables.items():
        lines = subprocess.check_output([examples / "decoding-loop"], text=True).splitlines()
        run = results(examples / "decoding", table, "--tag", "decode")
        for name, ns in map(str.split, lines):
            pairs[f"{name}, {source}"] = (float(ns), total(run, name))
    return pairs


def against_pytorch(examples: Path, model: str, recording: Path) -> Pairs:
    record(model, recording)
    peer = shlex.join([sys.executable, str(ROOT / "examples/transformer/peer.py")])
    run = results(examples / "transformer", recording, "--peer", peer, *LENDERS)
    in_model: Counter[str] = Counter()
    for row in run["workload"]["rows"]:
        if row["params"] is not None:
            in_model[row["phase"]] += row["calls"] * row["measured_ns"]
    return {f"{model}, {it}": (ns, total(run, "torch", it)) for it, ns in in_model.items()}


def report(measure: Callable[[], Pairs], runs: int, tolerance: float) -> bool:
    all_pairs = [measure() for _ in range(runs)]
    holds = True
    for name in all_pairs[0]:
        truth, said = (statistics.median(it[name][side] for it in all_pairs) for side in (0, 1))
        ratios = sorted(it[name][1] / it[name][0] for it in all_pairs)
        holds &= abs(said / truth - 1) <= tolerance
        print(
            f"{name}: truth {truth / 1e6:.1f} ms, opbench {said / 1e6:.1f} ms,"
            f" {said / truth - 1:+.1%}; single runs {ratios[0]:.2f} to {ratios[-1]:.2f}",
            flush=True,
        )
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["loop", "pytorch"])
    parser.add_argument("--examples", type=Path, default=ROOT / "target/release/examples")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()

    holds = True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.jsonl")
        if "loop" in args.parts:
            record(SMOL, path)
            holds &= report(partial(against_a_loop, args.examples, path), args.runs, 0.10)
        for model in [GPT2, SMOL] if "pytorch" in args.parts else []:
            holds &= report(partial(against_pytorch, args.examples, model, path), args.runs, 0.15)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
