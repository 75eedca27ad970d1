//! Cases that failed, changed their output or are fragile. A cause that several share is one trouble.

use indexmap::IndexMap;
use opbench_runtime::plan::CaseKey;

use super::accuracy::weaknesses;
use super::text::{Style, Tone, printable};
use crate::base::join;
use crate::results::{Record, Status};

const OTHERS_NAMED: usize = 4;

pub(super) struct Trouble<'a> {
    pub(super) title: &'static str,
    pub(super) tone: Tone,
    pub(super) why: String,
    /// Never empty.
    pub(super) cases: Vec<&'a Record>,
}

impl<'a> Trouble<'a> {
    /// The gravest first.
    pub(super) fn each(records: &'a [Record]) -> Vec<Self> {
        type Why = fn(&Record) -> Option<String>;
        let kinds: [(_, _, Why); 3] = [
            ("FAILED", Tone::Bad, |it| {
                (it.status == Status::Failed).then(|| it.reason.clone().unwrap_or_default())
            }),
            ("DIFFERS", Tone::Bad, |it| it.output_mismatch().map(str::to_owned)),
            ("FRAGILE", Tone::Doubtful, |it| (!it.fragile.is_empty()).then(|| fragility(it))),
        ];
        let mut troubles = IndexMap::new();
        for (title, tone, why) in kinds {
            for (record, why) in records.iter().filter_map(|it| Some((it, why(it)?))) {
                let trouble = troubles.entry((title, why.clone()));
                trouble.or_insert(Self { title, tone, why, cases: vec![] }).cases.push(record);
            }
        }
        troubles.into_values().collect()
    }

    pub(super) fn text(&self, style: &Style) -> String {
        let (first, others) = (self.cases[0], &self.cases[1..]);
        let unnamed = others.len().checked_sub(OTHERS_NAMED).filter(|&count| count > 0);
        let unnamed = unnamed.map(|count| format!("{count} more cases"));
        let named =
            Vec::from_iter(others.iter().take(OTHERS_NAMED).map(|other| other.id.to_string()));
        let replay = first.replay.iter().map(|command| ("replay:", command));
        let lines =
            Vec::from_iter(replay.chain(named.iter().chain(&unnamed).map(|it| ("also:  ", it))));
        entry(&style.paint(self.title, self.tone), &first.id, &self.why, &lines, style)
    }
}

/// For a terminal, where the last lines are read first.
pub(crate) fn failures(records: &[Record], style: &Style) -> String {
    let troubles = Trouble::each(records);
    let kinds = troubles.chunk_by(|a, b| a.title == b.title);
    kinds.rev().flatten().map(|trouble| trouble.text(style)).collect()
}

/// A failure or a finding. The id and the `labelled` lines are never wrapped, so that they can be copied.
pub(super) fn entry(
    title: &str,
    id: &CaseKey,
    why: &str,
    labelled: &[(&str, &String)],
    style: &Style,
) -> String {
    let mut text = format!("{title} {}\n", printable(&id.to_string()));
    for line in why.lines() {
        text += &style.wrap(&format!("  {}", line.replace('\t', "    ")), 4, Tone::Plain);
    }
    for (label, content) in labelled {
        text += &format!("  {} {}\n", style.paint(label, Tone::Faint), printable(content));
    }
    text + "\n"
}

/// Each cause with its reason, and how to declare it as a limit.
fn fragility(record: &Record) -> String {
    let reasons = record.fragile.iter().map(|it| format!("{}: {}", it.cause, it.reason));
    let advice =
        format!("If it never gets such data, declare `exempt = [{}]`.", weaknesses(record));
    join(reasons.chain([advice]), "\n")
}

#[cfg(test)]
#[test]
fn a_shared_cause_is_said_once() {
    let failed = |n| Record {
        status: Status::Failed,
        reason: Some(if n == 3 { "it panicked" } else { "a.mtx is cut short" }.into()),
        ..crate::results::examples::case(&format!("op/a/n={n}"), 1.0)
    };
    let text = failures(&Vec::from_iter((0..100).map(failed)), &Style::FILE);
    assert_eq!(text.matches("a.mtx is cut short").count(), 1, "{text}");
    assert!(text.contains("op/a/n=5\n  also:   94 more cases\n"), "{text}");
    assert!(text.ends_with("FAILED op/a/n=3\n  it panicked\n\n"), "{text}");
}
