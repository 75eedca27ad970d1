"""Runs a GitHub Actions workflow on this machine. It refuses whatever it does not model."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

NUMBER = "7"
EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
IS_OWN_BRANCH = "github.event.pull_request.head.repo.full_name == github.repository"

Mapping = dict[str, Any]


def mocks(state: Path) -> dict[str, str]:
    """An environment with the stand-in of `gh`, which writes into `state`."""
    path = f"{Path(__file__).with_name('bin')}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "MOCK_STATE": str(state)}


@dataclass
class Run:
    """One run of a workflow for a pull request, whose merge commit is the repository's HEAD."""

    repository: Path
    folder: Path
    is_fork: bool = False
    # The exit code of each job, or of each job of a matrix.
    codes: dict[str, list[int]] = field(default_factory=dict)

    @property
    def artifacts(self) -> Path:
        return self.folder / "artifacts"

    @property
    def summary(self) -> Path:
        return self.folder / "summary"

    @property
    def comment(self) -> Path:
        return self.folder / f"comment-{NUMBER}.md"

    def workflow(self, workflow: Mapping) -> None:
        for name, job in workflow["jobs"].items():
            has_failed = "needs" in job and any(self.codes[job["needs"]])
            if self._holds(job.get("if"), has_failed):
                self.codes[name] = [self.job(job, variables) for variables in _matrix(job)]

    def job(self, job: Mapping, variables: dict[str, str]) -> int:
        """Returns the exit code of the first step that failed, or 0."""
        assert job.keys() <= {"runs-on", "needs", "if", "strategy", "env", "steps"}, job
        variables = variables | {
            "github.token": "mock",
            "github.event.pull_request.number": NUMBER,
        }
        shutil.rmtree(self._workspace, ignore_errors=True)
        self._workspace.mkdir(parents=True)
        code = 0
        for step in job["steps"]:
            assert step.keys() <= {"name", "if", "env", "run", "uses", "with"}, step
            if not self._holds(step.get("if"), has_failed=code != 0):
                continue
            if "uses" in step:
                self._action(step["uses"], _expand_all(step.get("with", {}), variables))
                continue
            env = _expand_all(job.get("env", {}) | step.get("env", {}), variables)
            env = mocks(self.folder) | env | {"GITHUB_STEP_SUMMARY": str(self.summary)}
            command = ["bash", "-e", "-c", _expand(step["run"], variables)]
            outcome = subprocess.run(command, cwd=self._workspace, env=env)
            code = code or outcome.returncode
        return code

    @property
    def _workspace(self) -> Path:
        return self.folder / "workspace"

    def _holds(self, condition: str | None, has_failed: bool) -> bool:
        if condition is None:
            return not has_failed
        terms = [term.strip() for term in EXPRESSION.sub(r"\1", condition).split("&&")]
        # Without a status function, a condition also needs all before it to have passed.
        return ("!cancelled()" in terms or not has_failed) and all(map(self._is_true, terms))

    def _is_true(self, term: str) -> bool:
        if file := re.fullmatch(r"hashFiles\('(.*)'\) != ''", term):
            return any(self._workspace.glob(file[1]))
        return {"!cancelled()": True, IS_OWN_BRANCH: not self.is_fork}[term]

    def _action(self, name: str, inputs: dict[str, str]) -> None:
        match name.partition("@")[0]:
            case "actions/checkout":
                depth = inputs.pop("fetch-depth", "1")
                clone = ["git", "clone", "--quiet", f"--depth={depth}", self.repository.as_uri()]
                subprocess.run([*clone, self._workspace], check=True)
            case "actions/upload-artifact":
                artifact = self.artifacts / inputs.pop("name")
                artifact.mkdir(parents=True)
                for file in self._workspace.glob(inputs.pop("path")):
                    shutil.copy(file, artifact)
            case "actions/download-artifact":
                assert inputs.pop("merge-multiple") == "True"
                for artifact in self.artifacts.glob(inputs.pop("pattern")):
                    shutil.copytree(artifact, self._workspace, dirs_exist_ok=True)
            case _:
                raise NotImplementedError(name)
        assert not inputs, f"{name} has inputs that are not modelled: {inputs}"


def _matrix(job: Mapping) -> list[dict[str, str]]:
    if "strategy" not in job:
        return [{}]
    [(name, values)] = job["strategy"]["matrix"].items()
    return [{f"matrix.{name}": str(value)} for value in values]


def _expand(text: object, variables: dict[str, str]) -> str:
    return EXPRESSION.sub(lambda found: variables[found[1].strip()], str(text))


def _expand_all(texts: Mapping, variables: dict[str, str]) -> dict[str, str]:
    return {name: _expand(text, variables) for name, text in texts.items()}
