"""Running the steps of `gpu-check.py` within a time limit, and keeping their outcome on disk."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import tarfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# From a log and the status by the exit code, to the true status.
Judge = Callable[[str, str], str]

# A program that is told to stop gets this long to write what it has found.
GRACE_SECONDS = 2.0
SANITIZERS_LINE = re.compile(r"^=========+ +(\S.*)", re.MULTILINE)
HARMLESS = re.compile(
    r"COMPUTE-SANITIZER|ERROR SUMMARY: 0 |RACECHECK SUMMARY: 0 |Target application returned"
)
# What the sanitizer says of a program that was stopped.
STOPPED = re.compile(r"Error: process didn't terminate successfully|The application may have hit")


def by_exit_code(_log: str, status: str) -> str:
    return status


def as_tests(log: str, status: str) -> str:
    """Tests that are cut short have failed if one of them has."""
    if re.search(r"^test .* FAILED$", log, re.MULTILINE):
        return "failed"
    has_run = re.search(r"\b[1-9]\d* (passed|ok)\b", log)
    return "failed" if status == "passed" and not has_run else status


def as_sanitizer(log: str, status: str) -> str:
    # The program then runs unwatched, as under gVisor and WSL.
    if "Error: Device not supported" in log:
        return "skipped: it refuses the device"
    findings = [it for it in SANITIZERS_LINE.findall(log) if not HARMLESS.match(it)]
    if status == "cut short":
        findings = [it for it in findings if not STOPPED.match(it) and " SUMMARY: " not in it]
    return "failed" if findings else as_tests(log, status)


class Session:
    """After each step, `out` has the summary, and an archive of the files in `work`."""

    def __init__(self, out: Path, work: Path, seconds: float) -> None:
        self.out, self.work = out, work
        self.seconds, self.deadline = seconds, time.monotonic() + seconds
        self.report: Json = {
            "verdict": "unfinished",
            "machine": None,
            "emulated": False,
            "steps": [],
            "targets": [],
        }
        self.save()

    def run(
        self,
        name: str,
        share: float,
        command: list[str],
        may_be_cut: bool = False,
        judge: Judge = by_exit_code,
    ) -> str:
        """Runs a command for at most this share of the whole time, and returns its status."""
        start, late = time.monotonic(), "cut short" if may_be_cut else "timed out"
        limit = min(share * self.seconds, self.deadline - start)
        if limit <= 0:
            self.note(name, late, seconds=0)
            return late
        step, path = self.note(name, "running"), self.work / f"{name}.log"
        with path.open("w") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=Path(__file__).resolve().parent,
                preexec_fn=os.setpgrp,
            )
            status = "cut short"
            try:
                status = "failed" if process.wait(limit) else "passed"
            except subprocess.TimeoutExpired:
                status = late
            finally:
                stop(process)
                status = judge(path.read_text(errors="replace"), status)
                step.update(status=status, seconds=round(time.monotonic() - start, 1))
                self.save()
        print(f"{name}: {status} ({step['seconds']} s)", flush=True)
        return status

    def note(self, name: str, status: str, **facts: Any) -> Json:
        step = {"name": name, "status": status, **facts}
        self.report["steps"].append(step)
        self.save()
        if status != "running":
            print(f"{name}: {status} {facts}", flush=True)
        return step

    def target(self, name: str, holds: bool, **figures: Any) -> None:
        """Records a target. The stand-in's times neither meet nor miss one."""
        verdict = "met" if holds else "missed"
        if self.report["emulated"]:
            verdict, figures = "not judged: emulated", {}
        self.report["targets"].append({"name": name, "verdict": verdict, **figures})
        self.save()
        print(f"{name}: {verdict} {figures or ''}", flush=True)

    def has_failed(self) -> bool:
        steps, targets = self.report["steps"], self.report["targets"]
        return any(s["status"] in ("failed", "timed out") or s.get("failed") for s in steps) or any(
            target["verdict"] == "missed" for target in targets
        )

    def save(self, is_finished: bool = False) -> None:
        so_far = "passed" if is_finished else "unfinished"
        self.report["verdict"] = "failed" if self.has_failed() else so_far
        draft = self.out / ".draft"
        draft.write_text(json.dumps(self.report, indent=1) + "\n")
        draft.replace(self.out / "summary.json")
        with tarfile.open(draft, "w:gz", compresslevel=1) as archive:
            for file in sorted(it for it in self.work.iterdir() if it.is_file()):
                archive.add(file, f"gpu-check/{file.name}")
        draft.replace(self.out / "details.tar.gz")


def stop(process: subprocess.Popen[bytes]) -> None:
    """Ends the process, and all that it has started."""
    with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(GRACE_SECONDS)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
