//! A run's results, and their file: one JSON object, with one case a line.

use std::path::Path;
use std::{fmt, fs, io};

use opbench_runtime::plan::{CaseKey, ModelWork};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::finding::Finding;
use super::label::LABELS;
use super::machine::Machine;
use super::record::Record;
use super::saved::Saved;
use super::shards::Shards;
use super::totals::Total;
use crate::base::{Context, Result, bail, disk, invalid};

/// The version of the results format that this release writes.
pub(crate) const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Results {
    pub(crate) format: u32,
    pub(crate) seed: u64,
    /// The package and the bench target, as `package/target`.
    #[serde(default)]
    pub(crate) target: String,
    pub(crate) machine: Machine,
    /// `[K, N]` of `--shard K/N`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shard: Option<[u64; 2]>,
    /// In a merge: the sweeps that lack shards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) incomplete: Vec<Shards>,
    /// What each case's `change` compares with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) compared_with: Option<String>,
    /// The cases that the other side has timed, and this build lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) missing: Vec<CaseKey>,
    /// The names that `--waive` has given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) waived: Vec<String>,
    /// Present for a hunt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) findings: Option<Vec<Finding>>,
    /// The ops of a hunt that had nothing to check an answer against.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unchecked: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) workload: Option<ModelWork>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) totals: Vec<Total>,
    pub(crate) cases: Vec<Record>,
    /// Set while the run goes on, so it stays set if the run is cut short.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) interrupted: bool,
}

impl Results {
    /// The file as it is. [`super::load`] also brings it up to date.
    pub(super) fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).context(format!("cannot read {}", path.display()))?;
        parse(&bytes).map_err(|refusal| invalid!("{} {refusal}", path.display()))
    }

    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        let text = opening(self) + &lines(&self.cases, true) + closing(self.interrupted);
        disk::write_atomic(path, text)
    }

    /// A line for each reason why cases may be missing.
    pub(crate) fn gaps(&self) -> Vec<String> {
        let mut gaps = Vec::from_iter(self.incomplete.iter().flat_map(Shards::gaps));
        if self.interrupted && !self.incomplete.iter().any(Shards::is_interrupted) {
            gaps.push("the run was interrupted, so cases may be missing".into());
        }
        gaps
    }

    /// What the header says of the conditions of a case with this many threads.
    pub(crate) fn conditions(&self, threads: Option<usize>) -> Saved {
        let machine =
            Machine { threads: threads.unwrap_or(self.machine.threads), ..self.machine.clone() };
        Saved { seed: self.seed, machine, chosen: false, program: None }
    }

    /// Whether `--waive` names the case: by its id, or by its op and contender at every config.
    pub(crate) fn is_waived(&self, key: &CaseKey) -> bool {
        self.waived.iter().any(|name| names(name, key))
    }
}

/// A name may leave out the config, the label, and the values of a variant.
pub(crate) fn names(name: &str, key: &CaseKey) -> bool {
    let named = CaseKey::parse(name);
    let mut unlabelled = key.clone();
    unlabelled.params.retain(|(name, _)| !LABELS.contains(&&name[..]));
    let has_no_config = name.matches('/').count() == 1;
    named.op == key.op
        && [&key.contender, key.function()].contains(&&named.contender[..])
        && (has_no_config || [key, &unlabelled].iter().any(|it| it.group() == named.group()))
}

/// Refuses a path that cannot be written, or that holds results which this release cannot read.
pub(crate) fn check_replaceable(path: &Path) -> Result<()> {
    if disk::is_stream(path) {
        return Ok(());
    }
    disk::probe(path).context(disk::cannot_write(path))?;
    match fs::read(path).map(|bytes| parse(&bytes)) {
        Ok(Ok(_) | Err(Refusal::Foreign(_))) => Ok(()),
        Ok(Err(refusal)) => {
            bail!("{} {refusal}; it will not be overwritten, so move it away", path.display())
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => bail!("cannot read {}: {error}", path.display()),
    }
}

/// All that comes before the first case.
pub(super) fn opening(results: &Results) -> String {
    let header = Results { format: FORMAT, cases: vec![], interrupted: false, ..results.clone() };
    let text = serde_json::to_string(&header).expect("results are plain data");
    text.strip_suffix("]}").expect("the cases come last").to_owned()
}

pub(super) fn lines(records: &[Record], are_first: bool) -> String {
    let mut text = String::new();
    for record in records {
        text += if are_first && text.is_empty() { "\n" } else { ",\n" };
        text += &serde_json::to_string(record).expect("records are plain data");
    }
    text
}

pub(super) fn closing(interrupted: bool) -> &'static str {
    if interrupted { "\n],\"interrupted\":true}\n" } else { "\n]}\n" }
}

enum Refusal {
    Foreign(String),
    Truncated(usize),
    Damaged(serde_json::Error),
    Newer(u64),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Foreign(why) => write!(f, "is not an opbench results file ({why})"),
            Self::Truncated(size) => write!(f, "is truncated (it breaks off after {size} bytes)"),
            Self::Damaged(why) => write!(f, "is damaged ({why})"),
            Self::Newer(format) => {
                write!(f, "has the newer format {format}, and this opbench reads up to {FORMAT}")
            }
        }
    }
}

fn parse(bytes: &[u8]) -> Result<Results, Refusal> {
    #[derive(Deserialize)]
    struct Outline {
        format: u64,
        cases: Option<IgnoredAny>,
    }
    let foreign = |why: &str| Err(Refusal::Foreign(why.to_owned()));
    match bytes.trim_ascii_start().first() {
        Some(b'{') => {}
        Some(_) => return foreign("it holds no JSON object"),
        None => return foreign("it is empty"),
    }
    match serde_json::from_slice(bytes) {
        Ok(Outline { format, .. }) if format > FORMAT.into() => Err(Refusal::Newer(format)),
        Ok(Outline { cases: None, .. }) => foreign("it has no `cases`"),
        Ok(_) => serde_json::from_slice(bytes).map_err(Refusal::Damaged),
        Err(why) if !why.is_data() && starts_as_ours(bytes) => {
            // A cut inside a number reads as bad syntax.
            let is_cut = why.is_eof() || !bytes.trim_ascii_end().ends_with(b"}");
            Err(if is_cut { Refusal::Truncated(bytes.len()) } else { Refusal::Damaged(why) })
        }
        Err(why) => foreign(&why.to_string()),
    }
}

/// Whether broken JSON begins as our files do, also after a tool indented them or sorted their keys.
fn starts_as_ours(bytes: &[u8]) -> bool {
    let start =
        Vec::from_iter(bytes.iter().copied().filter(|it| !it.is_ascii_whitespace()).take(11));
    match start.strip_prefix(br#"{"format":"#) {
        Some(version) => version.iter().all(u8::is_ascii_digit),
        None => start.starts_with(br#"{"cases":["#),
    }
}

#[cfg(test)]
mod tests;
