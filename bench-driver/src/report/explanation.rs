//! A case's explanation as text, for the terminal and the page.

use opbench_runtime::measure::Launches;

use super::cells::percent;
use super::text::{Style, Tone, counted, printable};
use super::verdicts::{change, tone};
use crate::base::join;
use crate::results::{Explanation, HotLoop, Instruction, Record, Share};

/// A longer loop is shown in the terminal only around its hottest instructions.
const MOST_INSTRUCTIONS: usize = 72;
const CONTEXT: usize = 3;

/// Those of the records that have one, each followed by an empty line.
pub(crate) fn explanations(records: &[Record], style: &Style) -> String {
    let titled = |record: &Record| {
        let title = style.paint(&printable(&record.id.to_string()), Tone::Strong);
        Some(format!("{title}\n{}\n", explanation(record.explanation.as_ref()?, style)))
    };
    records.iter().filter_map(titled).collect()
}

pub(super) fn explanation(it: &Explanation, style: &Style) -> String {
    let line = |indent: usize, text: &str, tone| {
        style.wrap(&(" ".repeat(indent) + text), indent + 2, tone)
    };
    let title = |text: &str| line(2, text, Tone::Strong);
    let shares = |all: &[Share]| {
        String::from_iter(
            all.iter()
                .map(|it| line(4, &format!("{:>4}  {}", percent(it.share), it.name), Tone::Plain)),
        )
    };
    let mut text = String::new();
    if it.samples > 0 {
        let waiting = (it.waiting_share >= 0.05).then(|| {
            format!("; idle threads take {} of the CPU time besides", percent(it.waiting_share))
        });
        let basis = format!(
            "{} on {}{}",
            counted(it.samples, "sample"),
            counted(it.threads, "thread"),
            waiting.unwrap_or_default()
        );
        text += &(title(&format!("Functions ({basis})")) + &shares(&it.functions));
    }
    if !it.lines.is_empty() {
        text += &(title("Lines") + &shares(&it.lines));
    }
    if let Some(HotLoop { function, is_loop, share, facts, instructions }) = &it.hot_loop {
        let what = if *is_loop { "The hot loop" } else { "The hot code, in no loop" };
        text += &title(&format!("{what}: {} of the time, in {function}", percent(*share)));
        text += &line(4, &join(facts, ", "), Tone::Plain);
        text += &listing(instructions, function, style);
    }
    for launches in &it.launches {
        let Launches { kernel, count, blocks, threads, .. } = launches;
        let times = if *count > 1 { format!(", {count} times") } else { String::new() };
        let grid = format!(
            "{} of {}",
            counted(*blocks as usize, "block"),
            counted(*threads as usize, "thread")
        );
        text += &title(&format!("Kernel `{kernel}`: {grid}{times}"));
        text.extend(resources(launches).map(|it| line(4, &it, Tone::Plain)));
    }
    for differences in &it.differences {
        text += &title(&format!(
            "Against {}",
            differences.rival.as_deref().unwrap_or("the other build")
        ));
        text.extend(differences.lines.iter().map(|it| line(4, it, Tone::Plain)));
    }
    if !it.waits.is_empty() || !it.tried.is_empty() {
        text += &title("With one thing changed");
    }
    for wait in &it.waits {
        let cells = join(change(wait.change).map(|it| it.text), " ");
        text += &line(4, &format!("{}: {cells}", wait.with), tone(wait.change.verdict));
    }
    if !it.tried.is_empty() {
        text += &line(4, &format!("no difference shown: {}", join(&it.tried, ", ")), Tone::Faint);
    }
    text + &String::from_iter(it.remarks.iter().map(|it| line(2, it, Tone::Doubtful)))
}

fn resources(it: &Launches) -> [String; 3] {
    let local = match it.local_bytes {
        0 => "no spills".to_owned(),
        bytes => format!("{bytes} bytes of local memory for spills and indexed arrays"),
    };
    [
        format!("{} registers, {local}, {} bytes of shared memory", it.registers, it.shared_bytes),
        format!(
            "{} occupancy: a multiprocessor holds {}, limited by {}",
            percent(it.occupancy),
            counted(it.resident_blocks as usize, "block"),
            it.limited_by
        ),
        match it.waves {
            ..1.0 => format!("the grid fills only {} of the card", percent(it.waves)),
            waves => format!("the grid fills the card {waves:.1} times"),
        },
    ]
}

fn listing(instructions: &[Instruction], function: &str, style: &Style) -> String {
    let most = if style.width == Style::FILE.width { usize::MAX } else { MOST_INSTRUCTIONS };
    let mut hottest = Vec::from_iter(0..instructions.len());
    crate::base::sort_by(&mut hottest, |&a, &b| {
        instructions[b].share.total_cmp(&instructions[a].share)
    });
    hottest.truncate(most / (2 * CONTEXT + 1));
    let is_shown = |at: usize| {
        instructions.len() <= most || hottest.iter().any(|it| it.abs_diff(at) <= CONTEXT)
    };
    let width = instructions.iter().map(|it| it.text.len()).max().unwrap_or(0).min(48);
    let faint = |text: &str| format!("    {}\n", style.paint(&printable(text), Tone::Faint));
    let (mut text, mut left_out) = (String::new(), 0);
    let (mut function, mut source) = (function, None);
    for (at, instruction) in instructions.iter().enumerate() {
        if !is_shown(at) {
            left_out += 1;
            continue;
        }
        if left_out > 0 {
            text += &faint(&format!("       ({} more)", std::mem::take(&mut left_out)));
        }
        if std::mem::replace(&mut function, &instruction.function) != instruction.function {
            text += &faint(&format!("       in {function}"));
        }
        let share = if instruction.share >= 0.0005 {
            format!("{:.1}%", 100.0 * instruction.share)
        } else {
            String::new()
        };
        let line = instruction.line.as_deref().filter(|&it| source.replace(it) != Some(it));
        let line = line.and_then(|it| it.rsplit('/').next()).unwrap_or_default();
        let code = format!(
            "    {share:>6} {:6x}  {:width$}",
            instruction.address,
            printable(&instruction.text)
        );
        text += format!("{code}  {}", style.paint(&printable(line), Tone::Faint)).trim_end();
        text.push('\n');
    }
    if left_out > 0 {
        text += &faint(&format!("       ({left_out} more; --html has all)"));
    }
    text
}
