"""Runs `gpu-check.py` of the bundle that is named, with sanitizers that misbehave."""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Any

BANNER = "echo '========= COMPUTE-SANITIZER'"
PASSES = "echo 'test result: ok. 3 passed; 0 failed'"
CLEAN = "echo '========= ERROR SUMMARY: 0 errors'"
OVERRUN = "echo '========= Invalid __global__ write of size 4 bytes'"
REFUSAL = "echo '========= Error: Device not supported. Please refer to the documentation'"
HANGS = "sleep 600"


def start(folder: Path, *lines: str, seconds: int = 60) -> subprocess.Popen[bytes]:
    sanitizer = folder / "compute-sanitizer"
    sanitizer.write_text("\n".join(["#!/bin/sh", BANNER, *lines]))
    sanitizer.chmod(0o755)
    command = [sys.executable, f"{sys.argv[1]}/gpu-check.py", "--no-pytorch"]
    command += ["--steps", "sanitizer", "--seconds", str(seconds), "--out", str(folder / "out")]
    return subprocess.Popen(command, env=os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"})


def outcome(folder: Path) -> Any:
    """The verdict, and the status of the sanitizer's first step."""
    summary = json.loads((folder / "out/summary.json").read_text())
    return summary["verdict"], next((it["status"] for it in summary["steps"][1:]), None)


def check(lines: list[str], verdict: str, status: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        code = start(Path(name), *lines).wait()
        assert (*outcome(Path(name)), code) == (verdict, status, int(verdict == "failed")), lines
        assert sorted(os.listdir(f"{name}/out")) == ["details.tar.gz", "summary.json"]


def a_run_that_is_stopped_leaves_what_it_has_found() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        process = start(folder, OVERRUN, f"touch {name}/hangs", HANGS, seconds=6000)
        while not (folder / "hangs").exists():
            assert process.poll() is None
            time.sleep(0.05)
        assert outcome(folder) == ("unfinished", "running")
        process.terminate()
        assert process.wait() == 1
        assert outcome(folder) == ("failed", "failed")
        with tarfile.open(folder / "out/details.tar.gz") as archive:
            assert {"gpu-check/card.json", "gpu-check/memcheck-kernels.log"} <= {
                *archive.getnames()
            }


check([PASSES, CLEAN], "passed", "passed")
# The programs accept the arguments that they are given.
check(['shift 6; "$@" --list >/dev/null || exit 2', PASSES, CLEAN], "passed", "passed")
check([CLEAN], "failed", "failed")
check([HANGS], "passed", "cut short")
check([OVERRUN, HANGS], "failed", "failed")
check([REFUSAL, PASSES, "exit 1"], "passed", "skipped: it refuses the device")
a_run_that_is_stopped_leaves_what_it_has_found()
