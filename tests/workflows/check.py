"""Runs the examples of docs/guides/ci.md, as written, on a small project, for `.ci/workflows`."""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from actions import Mapping, Run
from manual import ROOT, blocks
from slurm import ask, cluster, wait_until

PAGE = "docs/guides/ci.md"
CASES = 3

# The package has a library, and lies below its workspace. Both can break a command.
MANIFEST = f"""[package]
name = "user"
edition = "2024"

[dev-dependencies]
opbench.path = {json.dumps(str(ROOT))}

[[bench]]
name = "ops"
harness = false
"""
BENCHMARK = """#[opbench::op_bench(configs = { n in [1, 2, 3] })]
fn scale(n: u64) -> u64 { FACTOR * n }

opbench::main!();
"""


def lint(workflows: list[str]) -> None:
    if not shutil.which("actionlint"):
        print("skipped: the workflows' syntax is checked only if actionlint is installed")
        return
    for workflow in workflows:
        subprocess.run(["actionlint", "-"], input=workflow, text=True, check=True)


def pull_request(folder: Path, *, changes_output: bool) -> Path:
    """A repository whose HEAD merges a branch into its base, as in a pull request's checkout."""

    def git(*arguments: str) -> None:
        settings = ["-c", "user.name=opbench", "-c", "user.email=", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *settings, *arguments], cwd=folder, check=True)

    def commit(files: dict[str, str]) -> None:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        git("add", "--all")
        git("commit", "--quiet", "--message", "Edit")

    folder.mkdir()
    git("init", "--quiet", "--initial-branch=main")
    commit(
        {
            "Cargo.toml": '[workspace]\nmembers = ["user"]\nresolver = "3"\n',
            "user/Cargo.toml": MANIFEST,
            "user/src/lib.rs": "",
            "user/benches/ops.rs": BENCHMARK.replace("FACTOR", "2"),
        }
    )
    git("switch", "--quiet", "--create", "branch")
    # A changed output fails the gate as a slower case does, and depends on no clock.
    if changes_output:
        commit({"user/benches/ops.rs": BENCHMARK.replace("FACTOR", "3")})
    commit({"README.md": "A project"})
    git("switch", "--quiet", "main")
    git("merge", "--quiet", "--no-ff", "--no-edit", "branch")
    return folder


def a_harmless_change_passes_and_a_fork_posts_nothing(workflow: Mapping, folder: Path) -> None:
    run = Run(pull_request(folder / "repository", changes_output=False), folder, is_fork=True)
    run.workflow(workflow)
    assert run.codes == {"compare": [0]}, run.codes
    assert "scale" in run.summary.read_text()
    assert not run.comment.exists()


def a_regression_fails_and_is_posted(workflow: Mapping, folder: Path) -> None:
    run = Run(pull_request(folder / "repository", changes_output=True), folder)
    run.workflow(workflow)
    assert run.codes == {"compare": [3]}, run.codes
    assert "DIFFERS" in run.comment.read_text()
    assert run.comment.read_text() == run.summary.read_text()


def shards_are_merged_and_gated(workflow: Mapping, folder: Path) -> None:
    run = Run(pull_request(folder / "repository", changes_output=True), folder)
    run.workflow(workflow)
    assert run.codes == {"shard": [0] * 4, "report": [3]}, run.codes
    assert count_cases(list(run.artifacts.glob("shard-*/*.json"))) == CASES
    assert "DIFFERS" in run.summary.read_text()
    assert "scale" in (run.artifacts / "report/report.html").read_text()


def slurm_runs_every_shard(script: str, folder: Path) -> None:
    repository = pull_request(folder / "repository", changes_output=False)
    with cluster(folder) as environment:
        subprocess.run(["bash", "-c", script], cwd=repository, env=environment, check=True)
        wait_until(lambda: not ask(environment, "squeue", "--noheader"), "the jobs")
    [out] = repository.glob("bench.*")
    log = (out / "merge.log").read_text()
    states = re.findall(r"JobState=(\w+)", (folder / "jobs.txt").read_text())
    assert states == ["COMPLETED"] * 17, (states, log)
    assert count_cases(list(out.glob("shard-*.json"))) == CASES
    assert f"{CASES} cases: {CASES} ok" in log, log
    assert "missing" not in log, log
    assert "scale" in (out / "report.html").read_text()


def count_cases(files: list[Path]) -> int:
    """The cases that were timed."""
    cases = [case for file in files for case in json.loads(file.read_text())["cases"]]
    return sum(case["time_ns"] is not None for case in cases)


def check(test: Callable[[Any, Path], None], example: Mapping | str) -> None:
    print(f"\n== {test.__name__}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        test(example, Path(folder))


def main() -> None:
    lint(blocks(PAGE, "yaml"))
    comparison, shards = map(yaml.safe_load, blocks(PAGE, "yaml"))
    [slurm] = blocks(PAGE, "bash")
    check(a_harmless_change_passes_and_a_fork_posts_nothing, comparison)
    check(a_regression_fails_and_is_posted, comparison)
    check(shards_are_merged_and_gated, shards)
    check(slurm_runs_every_shard, slurm)


if __name__ == "__main__":
    main()
