#!/usr/bin/env python3
"""Runs the CUDA checks and suites on a GPU host that has no Rust, and writes JSON.

It lives in the folder that scripts/gpu-bundle.sh fills. See docs/how-it-works/development.md.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import shlex
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from gpu_session import Json, Session, as_sanitizer, as_tests

BUNDLE = Path(__file__).resolve().parent
KERNEL_TESTS, HARNESS, SUITES = (str(BUNDLE / "bin" / name) for name in ("cuda", "gpu", "ops"))
# The most valuable come first: a time counts only if the clock and the kernel are right.
STEPS = (
    "spin",
    "kernel_tests",
    "alike",
    "against",
    "harness_tests",
    "bandwidth",
    "feeds",
    "tensor_cores",
    "long_rows",
    "tune",
    "suites",
    "sanitizer",
    "others",
)
NOT_OPS = ("backend", "cusparse", "faults", "launch", "memory", "nvrtc", "stopwatch", "streams")
OP_TESTS = [f"--skip={module}::" for module in NOT_OPS]
# Without this, the harness's test program runs its tests.
AS_BENCHMARK = ("env", "TEST_RUNS_AS_BENCHMARK=1")
SPIN_NS = 100_000
# The same call to the driver as the harness's `copy`, behind Python's dispatch; and cuBLAS.
TORCH_PEER = """
import opbench, torch
from opbench.peers.torch import to_cuda

@opbench.peer(op="copy", name="torch", device="cuda", setup=to_cuda)
def copy(x, y):
    y.copy_(x)

@opbench.peer(op="product", name="torch", device="cuda", setup=to_cuda)
def product(a, b, c):
    torch.mm(a, b, out=c)

opbench.serve()
"""


class Check(Session):
    with_pytorch = False

    def bench(self, name: str, share: float, command: list[str], may_be_cut: bool = False) -> Json:
        """Runs a benchmark binary. Its results hold the finished cases even after a kill."""
        path = self.work / f"{name}.json"
        path.unlink(missing_ok=True)
        flags = ["--bench", "--device", "cuda", "--json", str(path)]
        self.run(name, share, [*AS_BENCHMARK, *command, *flags], may_be_cut)
        results: Json = json.loads(path.read_text()) if path.exists() else {"cases": []}
        failed = [case["id"] for case in results["cases"] if case["status"] == "failed"]
        step = self.report["steps"][-1]
        step.update(cases=len(results["cases"]), failed=failed)
        self.save()
        if step["status"] == "passed" and all(c["status"] != "ok" for c in results["cases"]):
            self.note(f"{name}-cases", "failed", reason="no case ran")
        return results

    def kernel_tests(self) -> None:
        self.run("kernel-tests", 0.15, [KERNEL_TESTS], judge=as_tests)

    def harness_tests(self) -> None:
        """They run one at a time, and each opens the card several times."""
        self.run("harness-tests", 0.3, [HARNESS], may_be_cut=True, judge=as_tests)

    def sanitizer(self) -> None:
        path = os.environ["PATH"] + os.pathsep + "/usr/local/cuda/bin"
        program = shutil.which("compute-sanitizer", path=path)
        if program is None:
            self.note("sanitizer", "skipped", reason="no compute-sanitizer")
            return
        # The tests provoke errors of the driver's calls on purpose.
        start = [program, "--error-exitcode", "1", "--report-api-errors", "no", "--tool"]
        suites = [SUITES, "--device", "cuda", "--check", "--in-process"]
        for name, tool, command in [
            ("memcheck-kernels", "memcheck", [KERNEL_TESTS, *OP_TESTS]),
            ("memcheck-suites", "memcheck", suites),
            ("racecheck-suites", "racecheck", [*suites, "--skip", "cusparse"]),
        ]:
            status = self.run(name, 0.05, [*start, tool, *command], True, as_sanitizer)
            if status.startswith("skipped"):
                return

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
        command = [sys.executable, "-c", "import torch; torch.ones(1).cuda()"]
        self.with_pytorch = self.run("pytorch", 0.15, command) == "passed"
        if not self.with_pytorch:
            print("PyTorch cannot use the card; see pytorch.log, or pass --no-pytorch")

    def peer(self, *arguments: str) -> list[str]:
        return ["--peer", shlex.join([sys.executable, *arguments])] if self.with_pytorch else []

    def alike(self) -> None:
        """One copy must read the same on any stream, and from PyTorch."""
        command = [HARNESS, "--op", "streams", "--set", "n=1000,2097152"]
        cases = timed(self.bench("streams", 0.04, command))
        short, long = (
            {it["params"]["stream"]: median(it) for it in cases if it["params"]["n"] == n}
            for n in (1000, 2097152)
        )
        holds = len(long) == 3 and max(long.values()) <= 1.1 * min(long.values())
        self.target("a copy reads the same on any stream, within 10%", holds, ns=long)
        holds = len(short) == 3 and max(short.values()) <= 2 * min(short.values())
        self.target("a copy of 4 kB reads the same on any stream, within 2 times", holds, ns=short)
        if not self.with_pytorch:
            return
        command = [
            HARNESS,
            "--op",
            "copy",
            "--set",
            "n=1000,4194304",
            *self.peer("-c", TORCH_PEER),
        ]
        for cache in ("hot", "cold"):
            cases = timed(self.bench(f"alike-{cache}", 0.06, [*command, "--cache", cache]))
            ratios = ratios_to(cases, "copy", "torch")
            holds = len(ratios) == 2 and all(abs(it - 1) <= 0.1 for it in ratios.values())
            name = f"a copy reads the same from PyTorch, within 10%, {cache}"
            self.target(name, holds, our_time_over=ratios)

    def against(self) -> None:
        """Both builds keep their processes, so a lasting bias of one would show as a change."""
        sizes = "n=1000,4096" if self.report["emulated"] else "n=1000,65536,1048576,16777216"
        start = time.monotonic()
        command = [HARNESS, "--op", "copy", "--set", sizes, "--against", HARNESS]
        cases = timed(self.bench("against", 0.08, command))
        verdicts = {it["id"]: (it.get("change") or {}).get("verdict") for it in cases}
        holds = bool(cases) and set(verdicts.values()) <= {"same", "unclear"}
        self.target("a build is neither faster nor slower than itself", holds, verdicts=verdicts)
        seconds = (time.monotonic() - start) / max(len(cases), 1)
        self.target("a comparison takes under 5 s for each case", seconds < 5, seconds=seconds)

    def feeds(self) -> None:
        """A cache must not serve what a program would read from memory."""
        is_emulated = self.report["emulated"]
        config = "size=64,n=8" if is_emulated else "size=65536,n=4096"
        run = self.bench("gather", 0.06, [HARNESS, "--exact", f"gathers/gathers/{config}"])
        for case in timed(run):
            holds = "fresh values" in json.dumps(case["notes"])
            self.target("a gather gets fresh indices", holds, ns=median(case))
        n, calls = 1 << (12 if is_emulated else 21), self.work / "calls.csv"
        calls.write_text(f"op,n,count\nscans,{n},48\n")
        for case in timed(self.bench("model", 0.06, [HARNESS, "--workload", str(calls)])):
            share = (case.get("limit") or {}).get("share", math.inf)
            self.target("a model's weights come from memory", share <= 1, share=share)

    def tensor_cores(self) -> None:
        """The roof comes from a table, so cuBLAS must come near it and stay below."""
        n = 32 if self.report["emulated"] else 2048
        command = [HARNESS, "--op", "product", "--set", f"n={n}", "--explain"]
        cases = timed(self.bench("product", 0.1, [*command, *self.peer("-c", TORCH_PEER)]))
        for case in cases:
            if case["contender"] == "torch":
                share = (case.get("roof") or {}).get("share", math.inf)
                name = "cuBLAS reaches 30% to 100% of the tensor cores' roof"
                self.target(name, 0.3 <= share <= 1, share=share)
            else:
                launches = (case.get("explanation") or {}).get("launches", [])
                holds = len(launches) == 1 and 0 < launches[0]["occupancy"] <= 1
                self.target("--explain gives a kernel's occupancy", holds, launches=launches)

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
            self.note(f"{name}-pytorch", "failed", reason="PyTorch timed no case")
            return
        slower = {id_: ratio for id_, ratio in ratios.items() if ratio > 1}
        target = f"no case of the {name} is slower than PyTorch's"
        self.target(target, not slower, compared=len(ratios), our_time_over=slower)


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


def set_up_environment(work: Path) -> None:
    """Leaves `LD_LIBRARY_PATH` alone, as PyTorch must get the libraries that it came with."""
    # opbench looks for NVRTC in the wheels of the first `python3`.
    for name, first in [("PATH", Path(sys.executable).parent), ("PYTHONPATH", BUNDLE / "python")]:
        os.environ[name] = os.pathsep.join(filter(None, [str(first), os.environ.get(name)]))
    os.environ.update(OPBENCH_TEST_CUDA="required", CARGO_TARGET_DIR=str(work / "target"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-results"), help="for 2 files")
    parser.add_argument("--seconds", type=float, default=460, help="the limit for all steps")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--no-pytorch", action="store_true", help="leave out what needs PyTorch")
    args = parser.parse_args()
    if not Path(HARNESS).exists():
        parser.error("run the copy of this script in a folder that scripts/gpu-bundle.sh filled")
    out = args.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    for number in (signal.SIGTERM, signal.SIGHUP):
        # The step that runs is then stopped, and judged by what it has written.
        signal.signal(number, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory() as work:
        set_up_environment(Path(work))
        check = Check(out, Path(work), args.seconds)
        run_steps(check, args.steps, wants_pytorch=not args.no_pytorch)
        check.save(is_finished=True)
    print(f"The verdict is `{check.report['verdict']}`; see {out / 'summary.json'}")
    return int(check.has_failed())


def run_steps(check: Check, steps: list[str], wants_pytorch: bool) -> None:
    machine = check.bench("card", 0.15, [HARNESS, "--op", "triple", "--check"]).get("machine")
    if machine is None:
        print((check.work / "card.log").read_text(), end="", file=sys.stderr)
        return
    check.report.update(machine=machine, emulated="emulated" in machine["gpu"])
    print(machine["gpu"], machine["nvrtc"], sep="\n")
    if wants_pytorch:
        check.find_pytorch()
    for step in steps:
        getattr(check, step)()


if __name__ == "__main__":
    sys.exit(main())
