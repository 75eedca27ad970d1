//! A region's assembly, as the system's `objdump` spells it.

use std::collections::HashMap;
use std::ops::Range;
use std::process::Command;

use super::image::Image;
use super::loops::{Region, Traced};
use super::sampled::Sampled;
use crate::base::{Context, Result, ensure, join};
use crate::results::Instruction;

/// One call of `objdump` covers the instructions that lie this near to each other.
const LARGEST_GAP: u64 = 512;

pub(super) fn listing(
    region: &Region,
    seen: &Traced,
    sampled: &Sampled,
) -> Result<Vec<Instruction>> {
    let addresses = Vec::from_iter(region.instructions.keys().copied());
    let mut runs = Vec::from_iter(addresses.chunk_by(|a, b| {
        b - a < LARGEST_GAP && sampled.function_at(*a) == sampled.function_at(*b)
    }));
    // The loop's own code comes before what it calls.
    runs.sort_by_key(|run| sampled.function_at(run[0]) != region.function);
    let mut all = Vec::new();
    for run in runs {
        let Some((image, start)) = sampled.locate(run[0]) else { continue };
        let last = run[run.len() - 1];
        let mut texts =
            disassembled(image, start..start + (last - run[0]) + region.instructions[&last].len)?;
        for &address in run {
            let in_file = start + (address - run[0]);
            let text = texts.remove(&in_file).unwrap_or_default();
            all.push(Instruction {
                address: in_file,
                function: sampled.function_at(address).name.clone(),
                share: sampled.shares.get(&address).copied().unwrap_or(0.0),
                text: match seen.callees.get(&address) {
                    Some(callee) => format!("call {}", callee.name),
                    None => text,
                },
                line: sampled.line_at(address),
            });
        }
    }
    Ok(all)
}

fn disassembled(image: &Image, addresses: Range<u64>) -> Result<HashMap<u64, String>> {
    let mut objdump = Command::new("objdump");
    objdump.args(["--disassemble", "--no-show-raw-insn", "--disassembler-options=intel"]);
    objdump.args([
        format!("--start-address={}", addresses.start),
        format!("--stop-address={}", addresses.end),
    ]);
    let output = objdump.arg(&image.path).output().context("objdump")?;
    ensure!(output.status.success(), "objdump: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).lines().filter_map(parsed).collect())
}

/// Without the symbols and comments that follow the operands, which are long.
fn parsed(line: &str) -> Option<(u64, String)> {
    let (address, text) = line.split_once(':')?;
    let text = text.split(['<', '#']).next()?.replace(" PTR", "").replace(" ptr", "");
    Some((
        u64::from_str_radix(address.trim(), 16).ok()?,
        join(text.to_lowercase().split_whitespace(), " "),
    ))
}
