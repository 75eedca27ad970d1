#!/usr/bin/env python3
"""Plants slow-downs and neutral edits in two published crates, and prints their causes.

It needs a processor with AVX-512, since it edits matrixmultiply's kernel for that.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parent.parent
CRATES = {"matrixmultiply": "0.3.11", "simd-adler32": "0.3.10"}

# The copies get other names, since opbench depends on both crates too.
MANIFEST = """\
[package]
name = "planted"
edition = "2024"

[dependencies]
opbench = {{ path = {checkout} }}
gemm = {{ package = "edited-matrixmultiply", path = "matrixmultiply" }}
adler = {{ package = "edited-simd-adler32", path = "simd-adler32" }}

[[bench]]
name = "ops"
path = "ops.rs"
harness = false

[workspace]
"""
BENCHMARK = """\
use opbench::prelude::*;

#[op_bench(configs = { n in [256] }, flops = 2 * n * n * n)]
#[op_bench(check = |a: ArrayView2<f64>, b: ArrayView2<f64>| a.dot(&b))]
fn sgemm(n: usize, #[dense(n, n)] a: &[f32], #[dense(n, n)] b: &[f32], #[out(n, n)] c: &mut [f32]) {
    let (a, b, c, rows) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr(), n as isize);
    unsafe { gemm::sgemm(n, n, n, 1.0, a, rows, 1, b, rows, 1, 0.0, c, rows, 1) }
}

#[op_bench(configs = { n in [1 << 18] })]
fn adler32(#[dense(n)] x: &[u8]) -> u32 {
    let mut sum = adler::Adler32::new();
    sum.write(x);
    sum.finish()
}

opbench::main!();
"""


@dataclass
class Edit:
    name: str
    file: str
    old: str
    new: str
    # What the right cause must match. A neutral edit has none.
    cause: str = ""

    @property
    def op(self) -> str:
        return "sgemm" if self.file.startswith("matrixmultiply") else "adler32"


KERNEL, PACKING = "matrixmultiply/src/sgemm_kernel.rs", "matrixmultiply/src/packing.rs"
AVX2, DISPATCH = "simd-adler32/src/imp/avx2.rs", "simd-adler32/src/imp/mod.rs"
ELEMENT, NEXT_ROW = "_mm512_set1_ps(*a.add(i))", "            bv = _mm512_load_ps(b);"
GENERAL = "// general layout case\n        for ir in 0..mc/mr {"
HIDE = "core::hint::black_box"

SLOW_DOWNS = [
    Edit(
        "a lost target feature",
        KERNEL,
        '#[target_feature(enable="avx512f")]\nunsafe fn kernel_target_avx512',
        "unsafe fn kernel_target_avx512",
        "now calls .*_mm512",
    ),
    Edit(
        "a lost inline",
        KERNEL,
        ELEMENT,
        "_mm512_set1_ps({ #[inline(never)] unsafe fn element(a: *const T, i: usize) -> T "
        "{ *a.add(i) } element(a, i) })",
        "now calls .*element",
    ),
    Edit(
        "a bounds check",
        KERNEL,
        ELEMENT,
        "_mm512_set1_ps({ static LEN: usize = 16; "
        "core::slice::from_raw_parts(a, core::ptr::read_volatile(&LEN))[i] })",
        "bounds check",
    ),
    Edit("a spill", KERNEL, NEXT_ROW, f"{NEXT_ROW} {HIDE}(&mut ab);", "spill"),
    Edit(
        "a bad stride",
        PACKING,
        GENERAL,
        "for j in 0..kc { for row in 0..mc/mr*mr { let from = a.stride_offset(rsa, row)"
        ".stride_offset(csa, j); *pack.add((row/mr*kc + j)*mr + row%mr) = from.read_volatile(); } }"
        " p += mc/mr*mr*kc; for ir in 0..0 {",
        "jumps",
    ),
    Edit(
        "a division",
        KERNEL,
        NEXT_ROW,
        "bv = _mm512_load_ps(b); for _ in 0..4 { bv = _mm512_div_ps(bv, _mm512_set1_ps(alpha)); }",
        "division",
    ),
    Edit(
        "a gather",
        KERNEL,
        NEXT_ROW,
        "bv = _mm512_i32gather_ps::<4>(_mm512_mullo_epi32(_mm512_set1_epi32(csc as i32), "
        "_mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)), b);",
        "gather",
    ),
    Edit("a skipped tier", DISPATCH, ".or_else(avx2::get_imp)", "", "256-bit became 128-bit"),
    Edit(
        "a scalar fallback",
        DISPATCH,
        "  avx512::get_imp()",
        "  Some(scalar::update as Adler32Imp)",
        "256-bit became scalar",
    ),
    Edit(
        "a needless copy",
        AVX2,
        "unsafe { update_imp(a, b, data) }",
        f"unsafe {{ update_imp(a, b, &{HIDE}(data.to_vec())) }}",
        "memcpy|memmove",
    ),
]
# These add up, as the attempts of an inner loop do.
NEUTRAL = [
    Edit("a renamed kernel", KERNEL, "kernel_target_avx512", "kernel_for_avx512"),
    Edit("swapped factors", KERNEL, f"{ELEMENT}, bv,", f"bv, {ELEMENT},"),
    Edit("another load", KERNEL, "_mm512_load_ps(b)", "_mm512_loadu_ps(b)"),
    Edit("a check outside the loop", KERNEL, "debug_assert_ne!(k, 0)", "assert_ne!(k, 0)"),
    Edit("a changed cold path", PACKING, "if i < rest {", f"if i < {HIDE}(rest) {{"),
    Edit("another kernel's unrolling", KERNEL, "unroll_by!(4 => k", "unroll_by!(2 => k"),
    Edit("a renamed function", AVX2, "update_imp", "update_with_avx2"),
    Edit("swapped terms", AVX2, "_mm256_add_epi32(p_v, a_v)", "_mm256_add_epi32(a_v, p_v)"),
    Edit("a checked size", AVX2, "debug_assert!(", "assert!("),
    Edit("a dropped lower tier", DISPATCH, ".or_else(sse2::get_imp)", ""),
]


def cargo(folder: Path, *words: str) -> str:
    return subprocess.check_output(["cargo", *words], cwd=folder, text=True)


def write_crate(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    metadata = cargo(
        CHECKOUT, "metadata", "--format-version=1", "--locked", "--filter-platform=host-tuple"
    )
    for package in json.loads(metadata)["packages"]:
        if CRATES.get(name := package["name"]) == package["version"]:
            source = Path(package["manifest_path"]).parent
            shutil.copytree(source, folder / name, dirs_exist_ok=True, copy_function=shutil.copy)
            manifest = folder / name / "Cargo.toml"
            manifest.write_text(manifest.read_text().replace(f'"{name}"', f'"edited-{name}"', 1))
    shutil.copy(CHECKOUT / "Cargo.lock", folder)
    (folder / "Cargo.toml").write_text(MANIFEST.format(checkout=json.dumps(str(CHECKOUT))))
    (folder / "ops.rs").write_text(BENCHMARK)


def build(folder: Path) -> Path:
    words = ("bench", "--quiet", "--no-run", "--bench", "ops", "--message-format=json")
    messages = map(json.loads, cargo(folder, *words).splitlines())
    return next(Path(it["executable"]) for it in messages if it.get("executable"))


def apply(edit: Edit, folder: Path) -> str:
    """Returns the file's text as it was."""
    text = (folder / edit.file).read_text()
    if edit.old not in text:
        raise SystemExit(f"{edit.file} has no place for {edit.name}")
    (folder / edit.file).write_text(text.replace(edit.old, edit.new))
    return text


def run(edit: Edit, folder: Path, against: str) -> tuple[str, float]:
    """Prints the change, and returns the cause and the seconds that the run took."""
    command = [str(build(folder)), "--bench", edit.op, "--against", against, "--json", "run.json"]
    start = time.monotonic()
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    seconds = time.monotonic() - start
    case: dict[str, Any] = json.loads((folder / "run.json").read_text())["cases"][0]
    change, cause = case["change"], case.get("likeliest_cause", "")
    print(f"| {edit.name} | {change['ratio'] - 1:+.0%} {change['verdict']} | {cause} |", flush=True)
    return cause, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=CHECKOUT / "target/planted")
    folder = parser.parse_args().folder
    write_crate(folder)
    original = shutil.copy(build(folder), folder / "original")

    right = 0
    for edit in SLOW_DOWNS:
        text = apply(edit, folder)
        right += bool(re.search(edit.cause, run(edit, folder, str(original))[0]))
        (folder / edit.file).write_text(text)
    subprocess.run([build(folder), "--bench", "--isa", "all", "sgemm"], cwd=folder, check=True)
    neutral = []
    for edit in NEUTRAL:
        apply(edit, folder)
        neutral.append(run(edit, folder, "last"))
    print(f"the right cause for {right} of {len(SLOW_DOWNS)} slow-downs")
    print(f"a cause for {sum(bool(cause) for cause, _ in neutral)} of {len(NEUTRAL)} neutral edits")
    print(f"--against last: a median of {statistics.median(it for _, it in neutral):.2f} s")


if __name__ == "__main__":
    main()
