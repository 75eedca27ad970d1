//! What a model's calls add up to.

use indexmap::IndexMap;
use opbench_runtime::measure::Comparison;
use opbench_runtime::plan::{CaseKey, WorkRow};
use serde::{Deserialize, Serialize};

use super::label::Label;

/// The time for all calls of the rows that have a kernel: all of them, or those of one phase or op.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Total {
    pub(crate) phase: Option<String>,
    pub(crate) op: Option<String>,
    /// These three are those of its cases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) build: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) isa: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) threads: Option<usize>,
    /// `None` stands for the fastest at each shape.
    pub(crate) contender: Option<String>,
    /// For a tuned function, those of its variants that are the best at some shape.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) variants: Vec<String>,
    /// With the two ends of its interval. `None` if it lacks a row.
    pub(crate) time_ns: Option<[f64; 3]>,
    /// The rows for which it has no time.
    pub(crate) lacks: usize,
    pub(crate) change: Option<Comparison>,
}

/// Which rows a total holds. `None` stands for all.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Part<'a> {
    pub(super) phase: Option<&'a str>,
    pub(super) op: Option<&'a str>,
}

/// The items whose rows have a kernel: all of them, then those of each phase, and then those of each op.
pub(crate) fn parts<'a, T>(
    items: &'a [T],
    row_of: impl Fn(&'a T) -> &'a WorkRow,
) -> IndexMap<Part<'a>, Vec<&'a T>> {
    let kinds: [fn(&WorkRow) -> Option<Part<'_>>; 3] = [
        |_| Some(Part { phase: None, op: None }),
        |row| row.phase.as_deref().map(|phase| Part { phase: Some(phase), op: None }),
        |row| Some(Part { phase: None, op: Some(&row.op) }),
    ];
    let mut all = IndexMap::new();
    for (number, part_of) in kinds.into_iter().enumerate() {
        let mut of_kind = IndexMap::<_, Vec<_>>::new();
        for item in items.iter().filter(|it| row_of(it).params.is_some()) {
            part_of(row_of(item))
                .into_iter()
                .for_each(|part| of_kind.entry(part).or_default().push(item));
        }
        // The only phase or op would repeat the whole.
        if number == 0 || of_kind.len() > 1 {
            all.extend(of_kind);
        }
    }
    all
}

impl Total {
    pub(crate) fn is_whole(&self) -> bool {
        self.phase.is_none() && self.op.is_none()
    }

    pub(crate) fn part(&self) -> Part<'_> {
        Part { phase: self.phase.as_deref(), op: self.op.as_deref() }
    }

    pub(crate) fn label(&self) -> Label {
        Label { build: self.build.clone(), isa: self.isa.clone(), threads: self.threads }
    }

    pub(crate) fn name(&self) -> String {
        let label = self.label().applied_to(&CaseKey::default()).config();
        let name = match (&self.contender, &self.variants[..]) {
            (None, _) => "best of each".to_owned(),
            (_, [only]) => only.clone(),
            (Some(name), []) => name.clone(),
            (Some(name), _) => format!("{name}, best variant at each shape"),
        };
        if label.is_empty() { name } else { format!("{name} at {label}") }
    }
}

/// What a case counts for in a workload.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Weight {
    pub(crate) calls: f64,
    /// Of its contender's total, if it is part of one.
    pub(crate) share: Option<f64>,
    /// Of the total with the fastest at each shape, if it is that.
    pub(crate) share_of_best: Option<f64>,
}
