#!/usr/bin/env python3
"""Runs the CUDA checks and suites on a GPU host that has no Rust, and writes JSON.

It lives in the folder that scripts/gpu-bundle.sh fills. See docs/cuda.md.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]

BUNDLE = Path(__file__).resolve().parent
KERNEL_TESTS, HARNESS, SUITES = (str(BUNDLE / "bin" / name) for name in ("cuda", "gpu", "ops"))
# The most valuable come first: a time counts only if the clock and the kernel are right.
STEPS = (
    "spin",
    "tests",
    "alike",
    "bandwidth",
    "long_rows",
    "tune",
    "suites",
    "sanitizer",
    "others",
)
OP_TESTS = ("dense::", "elementwise::", "merging::", "sparse::")
# Without this, the harness's test program runs its tests.
AS_BENCHMARK = ("env", "TEST_RUNS_AS_BENCHMARK=1")
SPIN_NS = 100_000
# The same call to the driver as the harness's `copy`, behind Python's dispatch.
COPYING_PEER = """
import opbench
from opbench.peers.torch import to_cuda

@opbench.peer(op="copy", name="torch", device="cuda", setup=to_cuda)
def copy(x, y):
    y.copy_(x)

opbench.serve()
"""


class Session:
    def __init__(self, out: Path, seconds: float) -> None:
        self.out, self.seconds, self.deadline = out, seconds, time.monotonic() + seconds
        self.with_pytorch = False
        self.report: Json = {"machine": None, "emulated": False, "steps": [], "targets": []}

    def run(self, name: str, share: float, command: list[str], may_be_cut: bool = False) -> None:
        """Runs a command for at most this share of the whole time."""
        start = time.monotonic()
        limit = min(share * self.seconds, self.deadline - start)
        if limit <= 0:
            return self.note(name, "cut short" if may_be_cut else "timed out", seconds=0)
        with (self.out / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=BUNDLE,
                preexec_fn=os.setpgrp,
            )
            try:
                status = "failed" if process.wait(limit) else "passed"
            except subprocess.TimeoutExpired:
                status = "cut short" if may_be_cut else "timed out"
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        self.note(name, status, seconds=round(time.monotonic() - start, 1))

    def note(self, name: str, status: str, **facts: Any) -> None:
        self.report["steps"].append({"name": name, "status": status, **facts})
        print(f"{name}: {status} {' '.join(f'({k}: {v})' for k, v in facts.items())}", flush=True)

    def bench(self, name: str, share: float, command: list[str], may_be_cut: bool = False) -> Json:
        """Runs a benchmark binary. Its results hold the finished cases even after a kill."""
        path = self.out / f"{name}.json"
        path.unlink(missing_ok=True)
        flags = ["--bench", "--device", "cuda", "--json", str(path)]
        self.run(name, share, [*AS_BENCHMARK, *command, *flags], may_be_cut)
        results: Json = json.loads(path.read_text()) if path.exists() else {"cases": []}
        failed = [case["id"] for case in results["cases"] if case["status"] == "failed"]
        step = self.report["steps"][-1]
        step.update(cases=len(results["cases"]), failed=failed)
        if step["status"] == "passed" and all(c["status"] != "ok" for c in results["cases"]):
            self.note(f"{name}-cases", "failed", reason="no case ran")
        return results

    def target(self, name: str, holds: bool, **figures: Any) -> None:
        """Records a target. The stand-in's times neither meet nor miss one."""
        verdict = "met" if holds else "missed"
        if self.report["emulated"]:
            verdict, figures = "not judged: emulated", {}
        self.report["targets"].append({"name": name, "verdict": verdict, **figures})
        print(f"{name}: {verdict} {figures or ''}", flush=True)

    def tests(self) -> None:
        self.run("kernel-tests", 0.15, [KERNEL_TESTS])
        self.run("harness-tests", 0.15, [HARNESS])

    def sanitizer(self) -> None:
        path = os.environ["PATH"] + os.pathsep + "/usr/local/cuda/bin"
        program = shutil.which("compute-sanitizer", path=path)
        if program is None:
            return self.note("sanitizer", "skipped", reason="no compute-sanitizer")
        # The tests provoke errors of the driver's calls on purpose.
        start = [program, "--error-exitcode", "1", "--report-api-errors", "no", "--tool"]
        suites = [SUITES, "--device", "cuda", "--check", "--in-process"]
        for name, tool, command in [
            ("memcheck-kernels", "memcheck", [KERNEL_TESTS, *OP_TESTS]),
            ("memcheck-suites", "memcheck", suites),
            ("racecheck-suites", "racecheck", [*suites, "--skip", "cusparse"]),
        ]:
            self.run(name, 0.05, [*start, tool, *command], may_be_cut=True)

    def spin(self) -> None:
        for cache in ("hot", "cold"):
            run = self.bench(f"spin-{cache}", 0.03, [HARNESS, "--op", "spin", "--cache", cache])
            ns = {case["params"]["ns"]: median(case) for case in timed(run)}
            if len(ns) == 2:
                # A launch takes its time even if the kernel does nothing.
                holds = abs((ns[SPIN_NS] - ns[0]) / SPIN_NS - 1) <= 0.02
                name = f"a spin of 100 us adds that to an empty kernel, within 2%, {cache}"
                self.target(name, holds, ns=ns[SPIN_NS], empty_kernel_ns=ns[0])

    def find_pytorch(self) -> None:
        self.run("pytorch", 0.15, [sys.executable, "-c", "import torch; torch.ones(1).cuda()"])
        self.with_pytorch = self.report["steps"][-1]["status"] == "passed"
        if not self.with_pytorch:
            print("PyTorch cannot use the card; see pytorch.log, or pass --no-pytorch")

    def peer(self, *arguments: str) -> list[str]:
        return ["--peer", shlex.join([sys.executable, *arguments])] if self.with_pytorch else []

    def alike(self) -> None:
        """One copy must read the same on any stream, and from PyTorch."""
        on_streams = timed(self.bench("streams", 0.04, [HARNESS, "--op", "streams"]))
        ns = {case["params"]["stream"]: median(case) for case in on_streams}
        holds = len(ns) == 3 and max(ns.values()) <= 1.1 * min(ns.values())
        self.target("a copy reads the same on any stream, within 10%", holds, ns=ns)
        if not self.with_pytorch:
            return
        command = [
            HARNESS,
            "--op",
            "copy",
            "--set",
            "n=1000,4194304",
            *self.peer("-c", COPYING_PEER),
        ]
        for cache in ("hot", "cold"):
            cases = timed(self.bench(f"alike-{cache}", 0.06, [*command, "--cache", cache]))
            ratios = ratios_to(cases, "copy", "torch")
            holds = len(ratios) == 2 and all(abs(it - 1) <= 0.1 for it in ratios.values())
            name = f"a copy reads the same from PyTorch, within 10%, {cache}"
            self.target(name, holds, our_time_over=ratios)

    def long_rows(self) -> None:
        nnz = 1 << (12 if self.report["emulated"] else 21)
        matrix = f"rows=1000,cols={2 * nnz},nnz={nnz},pattern=power_law(4)"
        configs = {"spmv": matrix, "spmm": f"{matrix},n=16"}
        ids = [
            f"{op}/{contender}/{config},device=cuda"
            for op, config in configs.items()
            for contender in ("cusparse", "opbench")
        ]
        cases = timed(self.bench("long-rows", 0.08, [SUITES, "--exact", *ids]))
        ratios = ratios_to(cases, "opbench", "cusparse")
        holds = len(ratios) == 2 and max(ratios.values()) <= 1
        name = "with most entries in one row, no product is slower than cuSPARSE's"
        self.target(name, holds, our_time_over=ratios)

    def tune(self) -> None:
        n = 1 << (12 if self.report["emulated"] else 22)
        sets = ["--set", f"n={n}", "--set", "ITEMS=1,4", "--set", "block=32,64,128,256,512"]
        command = [HARNESS, "--op", "tuned", *sets, "--max-time", "0.1", "--finalists"]
        raced, whole = (
            timed(self.bench(f"tune-{it}", 0.05, [*command, it])) for it in ("4", "all")
        )
        times = {case["id"]: median(case) for case in whole}
        winner = min(raced, key=median)["id"] if raced else None
        loss = times[winner] / min(times.values()) if winner in times else math.inf
        self.target("the race finds a variant within 3% of the best", loss <= 1.03, winner=winner)

    def bandwidth(self) -> None:
        # Half a gigabyte moves, which is ten times an H100's L2.
        n = 1 << (14 if self.report["emulated"] else 27)
        rest = "device=cuda,dtype"
        ids = [f"cat/opbench/shape=[{n >> 14},4096],count=2,dim={d},{rest}=f32" for d in (0, 1)]
        ids += [f"histogram/opbench/n={n},bins={b},data=uniform,{rest}=i32" for b in (16, 256)]
        copies = timed(self.bench("copy", 0.04, [HARNESS, "--exact", f"copy/copy/n={n // 2}"]))
        ours = timed(self.bench("bandwidth", 0.15, [SUITES, "--exact", *ids]))
        if len(ours) != len(ids):
            self.note("bandwidth-cases", "failed", reason=f"{len(ours)} of {len(ids)} were timed")
        for case in ours if copies else []:
            share = gbps(case) / gbps(copies[0])
            name = f"{case['id']} reaches 80% of a copy"
            self.target(name, share >= 0.8, gbps=gbps(case), copy_gbps=gbps(copies[0]))

    def suites(self) -> None:
        self.beside_pytorch("suites", 0.5, ["--tag", "short,long"])

    def others(self) -> None:
        self.beside_pytorch(
            "others", 1, ["--tag", "all", "--skip-tag", "short,long", "--samples", "4"]
        )

    def beside_pytorch(self, name: str, share: float, selection: list[str]) -> None:
        # Events are steady enough for a short time to do.
        command = [
            SUITES,
            *selection,
            "--max-time",
            "0.03",
            *self.peer("-m", "opbench.peers.torch"),
        ]
        cases = timed(self.bench(name, share, command, may_be_cut=True))
        if not self.with_pytorch or (
            not cases and self.report["steps"][-1]["status"] == "cut short"
        ):
            return
        ratios = ratios_to(cases, "opbench", "torch")
        if not ratios:
            return self.note(f"{name}-pytorch", "failed", reason="PyTorch timed no case")
        slower = {id_: ratio for id_, ratio in ratios.items() if ratio > 1}
        target = f"no case of the {name} is slower than PyTorch's"
        self.target(target, not slower, compared=len(ratios), our_time_over=slower)

    def has_failed(self) -> bool:
        steps, targets = self.report["steps"], self.report["targets"]
        return any(s["status"] in ("failed", "timed out") or s.get("failed") for s in steps) or any(
            target["verdict"] == "missed" for target in targets
        )


def timed(results: Json) -> list[Json]:
    return [case for case in results["cases"] if case["time_ns"]]


def ratios_to(cases: list[Json], ours: str, theirs: str) -> dict[str, float]:
    """Our time over that of each contender whose name starts with `theirs`, by that one's id."""
    own = {case["id"]: case for case in cases if case["contender"] == ours}
    pairs = [
        (own.get(case["id"].replace(f"/{case['contender']}/", f"/{ours}/", 1)), case)
        for case in cases
        if case["contender"].startswith(theirs)
    ]
    return {rival["id"]: round(median(it) / median(rival), 3) for it, rival in pairs if it}


def median(case: Json) -> float:
    return float(case["time_ns"]["median"])


def gbps(case: Json) -> float:
    return float(case["bytes"]) / median(case)


def set_up_environment(out: Path) -> None:
    """Leaves `LD_LIBRARY_PATH` alone, as PyTorch must get the libraries that it came with."""
    # opbench looks for NVRTC in the wheels of the first `python3`.
    for name, first in [("PATH", Path(sys.executable).parent), ("PYTHONPATH", BUNDLE / "python")]:
        os.environ[name] = os.pathsep.join(filter(None, [str(first), os.environ.get(name)]))
    os.environ.update(OPBENCH_TEST_CUDA="required", CARGO_TARGET_DIR=str(out / "target"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-results"), help="the results' folder")
    parser.add_argument("--seconds", type=float, default=460, help="the limit for all steps")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--no-pytorch", action="store_true", help="leave out what needs PyTorch")
    args = parser.parse_args()
    if not Path(HARNESS).exists():
        parser.error("run the copy of this script in a folder that scripts/gpu-bundle.sh filled")
    out = args.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    set_up_environment(out)
    session = Session(out, args.seconds)
    machine = session.bench("card", 0.15, [HARNESS, "--op", "triple", "--check"]).get("machine")
    if machine is None:
        print((out / "card.log").read_text(), end="", file=sys.stderr)
    else:
        session.report.update(machine=machine, emulated="emulated" in machine["gpu"])
        print(machine["gpu"], machine["nvrtc"], sep="\n")
        if not args.no_pytorch:
            session.find_pytorch()
        for step in args.steps:
            getattr(session, step)()
    (out / "summary.json").write_text(json.dumps(session.report, indent=1) + "\n")
    print(f"{'FAILED' if session.has_failed() else 'Passed'}; see {out / 'summary.json'}")
    return int(session.has_failed())


if __name__ == "__main__":
    sys.exit(main())
