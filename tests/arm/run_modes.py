"""Runs the program of `ops.rs` in each mode. Its times may be emulated, so none is judged."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

PROGRAM = sys.argv[1]
RIGHT = ["--skip", "aborts", "--skip", "drops", "--skip", "overreads", "--skip", "changes"]


def run(folder: Path, code: int, *flags: str) -> dict[str, Any]:
    """The cases at the smaller size, by contender."""
    command = [PROGRAM, "--bench", "--max-time", "0.02", "--json", "run.json", *flags]
    outcome = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert outcome.returncode == code, outcome.stdout + outcome.stderr
    cases = json.loads((folder / "run.json").read_text())["cases"]
    print("passed:", *flags, flush=True)
    return {it["contender"]: it for it in cases if it["params"]["n"] == 67}


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    reports = ["--html", "run.html", "--csv", "run.csv", "--markdown", "run.md"]
    cases = run(folder, 1, "--strict", *reports)
    assert cases["neon"]["check"] == "passed", cases["neon"]
    assert cases["neon"]["versus"], cases["neon"]
    assert not any(cases[it].get("fragile") for it in ("neon", "plain")), cases
    assert "3 of 67 elements" in cases["drops_the_tail"]["reason"], cases["drops_the_tail"]
    assert "SIGABRT" in cases["aborts"]["reason"], cases["aborts"]
    assert [it["cause"] for it in cases["overreads"]["fragile"]] == ["overread"], cases["overreads"]
    assert cases["changes_the_mode"]["leaves"] == ["float_mode"], cases["changes_the_mode"]
    assert all("drops_the_tail" in (folder / it).read_text() for it in reports[1::2])

    run(folder, 0, *RIGHT, "--check", "--strict")
    run(folder, 0, *RIGHT, "--in-process", "--cache", "cold", "--set", "n=67")
    run(folder, 0, *RIGHT, "--save-baseline", "first", "--set", "n=67")
    for other in (["--baseline", "first"], ["--against", PROGRAM]):
        neon = run(folder, 0, *RIGHT, *other, "--set", "n=67")["neon"]
        assert neon["change"], neon
        assert neon["output_change"]["worst"] == 0, neon
    explanation = run(folder, 0, *RIGHT, "--explain", "--set", "n=67")["neon"]["explanation"]
    assert explanation["functions"], explanation
