"""The result of a recording, its file and its summary."""

import json
import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]

LARGEST = 5


@dataclass(frozen=True)
class Workload:
    """The rows of the file, and the wall time of each phase without the hook."""

    rows: list[Row]
    wall_ns: dict[str, int]

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes the rows as JSON Lines."""
        lines = [json.dumps(row, allow_nan=False) + "\n" for row in self.rows]
        Path(path).write_text("".join(lines), encoding="utf-8")

    def time_by_op(self, phase: str | None = None) -> Counter[str]:
        """Nanoseconds in each op, in one phase or in all."""
        times: Counter[str] = Counter()
        for row in self.rows:
            if phase in (None, row["phase"]):
                times[row["op"]] += row["calls"] * row["measured_ns"]
        return times

    def share_without_kernel(self, kernels: Collection[str], phase: str | None = None) -> float:
        """The fraction of the time in ops that went to ops outside `kernels`."""
        times = self.time_by_op(phase)
        if not times:
            raise ValueError(f"no phase is named {phase!r}; there are {list(self.wall_ns)}")
        return sum(ns for op, ns in times.items() if op not in kernels) / times.total()

    def summary(self, kernels: Collection[str] = ()) -> str:
        """Each phase's times, and its largest ops outside `kernels`."""
        lines = []
        for phase, wall_ns in self.wall_ns.items():
            times = self.time_by_op(phase)
            calls = sum(row["calls"] for row in self.rows if row["phase"] == phase)
            share = self.share_without_kernel(kernels, phase)
            lines.append(f"{phase}: {share:.1%} of the time in ops has no kernel")
            lines.append(
                f"  {wall_ns / 1e6:.3f} ms of wall time without the hook;"
                f" {times.total() / 1e6:.3f} ms in {calls} calls of ops"
            )
            missing = [(op, ns) for op, ns in times.most_common() if op not in kernels]
            lines += [f"  {ns / times.total():6.1%}  {op}" for op, ns in missing[:LARGEST]]
        if unused := sorted(set(kernels) - set(self.time_by_op())):
            lines.append(f"note: the model never calls {', '.join(unused)}")
        return "\n".join(lines)
