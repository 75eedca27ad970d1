"""Runs each guide's commands in a crate with the README's manifest, for `.ci/workflows`."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from manual import ROOT, blocks

GUIDES = ["c-library", "model", "private-kernel", "quantized", "scratch", "simd", "tuning"]
PAGES = ["README.md", "docs/starting/tutorial.md", *(f"docs/guides/{it}.md" for it in GUIDES)]
BENCHMARK = "benches/ops.rs"
# `.ci/outside` runs these, which build everything again.
REBUILDING = ("--build", "--against")


def manifest(page: str) -> str:
    lines = "".join(blocks(page, "toml"))
    if "[[bench]]" not in lines:
        lines += "".join(blocks("README.md", "toml"))
    package = '[package]\nname = "my_library"\nedition = "2024"\n'
    return package + lines.replace('"../opbench"', json.dumps(str(ROOT)))


def files(page: str) -> dict[str, str]:
    """A block goes into the file that its first line names, or else into the benchmark."""
    found = {
        "Cargo.toml": manifest(page),
        "model.csv": "".join(blocks(page, "csv")),
        "src/lib.rs": "",
    }
    for block in blocks(page, "rust") + blocks(page, "c"):
        named = re.match(r"// (\S+)\n", block)
        name = named[1] if named else BENCHMARK
        found[name] = found.get(name, "") + block
    return found


def follow(page: str, crate: Path) -> None:
    for name, text in files(page).items():
        (crate / name).parent.mkdir(parents=True, exist_ok=True)
        (crate / name).write_text(text)
    shutil.copy(ROOT / "Cargo.lock", crate)
    lines = "".join(blocks(page, "sh")).splitlines()
    commands = [it for it in lines if it.startswith("cargo bench")]
    commands = [it for it in commands if not any(flag in it for flag in REBUILDING)]
    assert commands, page
    for command in commands:
        print(f"== {page}: {command}", flush=True)
        run = subprocess.run(
            command,
            shell=True,
            cwd=crate,
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
        assert run.returncode == 0, run.stdout
        assert re.search(r": [1-9]\d* ok, 0 skipped, 0 failed", run.stdout), run.stdout
        assert "FRAGILE" not in run.stdout, run.stdout


def main() -> None:
    for page in PAGES:
        if page.endswith("simd.md") and os.uname().machine != "x86_64":
            print("skipped: tiers can be masked only on x86-64")
            continue
        with tempfile.TemporaryDirectory() as crate:
            follow(page, Path(crate))


if __name__ == "__main__":
    main()
