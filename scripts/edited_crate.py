"""A user's crate whose sources `calibrate.py` edits, to see what `--against` makes of real edits.

Each kernel is there twice. An edit leaves `kept_*` alone, and gives `slowed_*` 5% more work. It
also adds unrelated functions, which move all code. Every other kernel lives in the library.
"""

import random
from pathlib import Path

# These turn `x: &[u32]` into a number. `SALT` keeps the two copies from being merged.
REDUCTIONS = {
    "total": "x.iter().fold(SALT, |sum, v| sum.wrapping_add(*v))",
    "float_total": "x.iter().fold(SALT as f32, |sum, v| sum + *v as f32).to_bits()",
    "squares": "x.iter().fold(SALT, |sum, v| sum.wrapping_add(v.wrapping_mul(*v)))",
    "largest": "x.iter().fold(SALT, |best, v| best.max(*v))",
    "place": "(0..x.len()).fold(0, |at, i| if x[i] ^ SALT > x[at] { i } else { at }) as u32",
    "search": "x.iter().position(|v| *v == 1000 + SALT).unwrap_or(0) as u32",
    "bounded": "x.windows(2).all(|w| w[0] + w[1] < 1000 + SALT) as u32",
    "checksum": "x.iter().fold(SALT, |h, v| (h ^ v).wrapping_mul(16_777_619))",
    "bits": "x.iter().map(|v| (v ^ SALT).count_ones()).sum()",
    "tally": "let mut t = [SALT; 128]; for v in x { t[*v as usize % 128] += 1 } black_box(&t)[9]",
}

# These fill `y: &mut [u32]`, which is as long as `x`.
MAPS = {
    "shifted": "for (y, x) in y.iter_mut().zip(x) { *y = x + SALT }",
    "clamped": "for (y, x) in y.iter_mut().zip(x) { *y = (*x).clamp(SALT, 90) }",
    "running": "let mut s = SALT; for (y, x) in y.iter_mut().zip(x) { s += x; *y = s }",
    "looked_up": "for (y, at) in y.iter_mut().zip(x) { *y = x[*at as usize] + SALT }",
    "scattered": "y.fill(SALT); for at in x { y[*at as usize] += 1 }",
    "mirrored": "for (y, x) in y.iter_mut().zip(x.iter().rev()) { *y = x ^ SALT }",
    "rounded": "for (y, x) in y.iter_mut().zip(x) { *y = (*x as f32 * 0.7) as u32 + SALT }",
    "softened": "for (y, x) in y.iter_mut().zip(x) { *y = (*x as f32).ln().to_bits() ^ SALT }",
    "packed": "y.fill(SALT); let mut k = 0; for x in x { y[k] = *x; k += *x as usize % 2 }",
    "smoothed": "y.fill(SALT); for (y, w) in y.iter_mut().zip(x.windows(3)) { *y = w[0] + w[2] }",
}

PRELUDE = "#[allow(unused_imports)] use std::hint::black_box;\n"

MANIFEST = """
[package]
name = "edited"
edition = "2024"

[lib]
bench = false

[dev-dependencies]
opbench.path = "{opbench}"

[[bench]]
name = "ops"
harness = false

[workspace]
"""


def kernel(name: str, salt: int, body: str, is_map: bool, is_slowed: bool) -> str:
    signature = "(x: &[u32], y: &mut [u32])" if is_map else "(x: &[u32]) -> u32"
    whole, part = "work(x)", "black_box(work(&x[..x.len() / 20]));"
    if is_map:
        whole = "work(x, y)"
        part = "work(&x[..x.len() / 20], black_box(&mut y[..x.len() / 20])); black_box(&mut *y);"
    return (
        f"#[inline(never)] pub fn {name}{signature} {{\n"
        f"    const SALT: u32 = {salt};\n"
        f"    #[inline(always)] fn work{signature} {{ {body} }}\n"
        f"    {part if is_slowed else ''} {whole}\n"
        "}\n"
    )


def benchmark(name: str, path: str, is_map: bool) -> str:
    if is_map:
        function = f"(#[dense(4000)] x: &[u32], #[out(4000)] y: &mut [u32]) {{ {path}(x, y) }}"
    else:
        function = f"(#[dense(4000)] x: &[u32]) -> u32 {{ {path}(x) }}"
    return f"#[op_bench] fn {name}{function}\n"


def write(folder: Path, opbench: Path, edit: int) -> None:
    """Edit 0 is the state that is committed."""
    chance = random.Random(edit)
    library, local = [PRELUDE], [PRELUDE]
    benchmarks: list[str] = []

    def add(name: str, source: str, is_map: bool, is_in_library: bool) -> None:
        (library if is_in_library else local).append(source)
        path = f"edited::{name}" if is_in_library else f"local::{name}"
        benchmarks.append(benchmark(name, path, is_map))

    for number, (name, body) in enumerate((REDUCTIONS | MAPS).items()):
        is_map, is_in_library = name in MAPS, number % 2 == 0
        for salt, copy in enumerate([f"kept_{name}", f"slowed_{name}"], start=1):
            source = kernel(copy, salt, body, is_map, is_slowed=salt == 2 and edit > 0)
            add(copy, source, is_map, is_in_library)
        if edit > 0 and chance.random() < 0.3:
            other = f"new_{name}_{edit}"
            steps = " ^ ".join(f"x[{at}].rotate_left({at})" for at in range(chance.randint(1, 9)))
            add(other, kernel(other, 3, f"{steps} ^ SALT", False, False), False, is_in_library)

    bench = f"use opbench::prelude::*;\nmod local {{\n{''.join(local)}}}\n{''.join(benchmarks)}"
    files = {
        "Cargo.toml": MANIFEST.format(opbench=opbench),
        "src/lib.rs": "".join(library),
        "benches/ops.rs": bench + "opbench::main!();\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
