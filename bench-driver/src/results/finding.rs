//! What a hunt reports.

use indexmap::IndexMap;
use opbench_runtime::Config;
use opbench_runtime::measure::Comparison;
use opbench_runtime::plan::CaseKey;
use opbench_runtime::protocol::Note;
use serde::{Deserialize, Serialize};

use super::notes;
use super::record::Record;
use super::versus::Versus;
use crate::base::display_as_in_json;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub(crate) kind: Kind,
    pub(crate) id: CaseKey,
    pub(crate) params: IndexMap<String, serde_json::Value>,
    pub(crate) reason: String,
    /// Against the baseline for a loss, and against a neighbouring config for a cliff.
    pub(crate) versus: Option<Versus>,
    /// For a regression: against the other build.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) change: Option<Comparison>,
    /// How many more were found and merged into this one.
    pub(crate) alike: usize,
    #[serde(default, with = "notes", skip_serializing_if = "Vec::is_empty")]
    pub(crate) notes: Vec<Note>,
    /// The config as `configs!` spells it.
    pub(crate) row: String,
    pub(crate) replay: String,
}

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Wrong,
    Crash,
    /// Its answer is not that of the other build.
    Differs,
    Fragile,
    /// It is slower than in the other build.
    Regressed,
    Slower,
    Cliff,
}

impl Kind {
    /// Whether it is about speed, and so needs confirming.
    pub(crate) fn is_slowness(self) -> bool {
        matches!(self, Self::Regressed | Self::Slower | Self::Cliff)
    }

    pub(crate) fn is_failure(self) -> bool {
        matches!(self, Self::Wrong | Self::Crash)
    }
}

display_as_in_json!(Kind);

impl Finding {
    pub(crate) fn new(kind: Kind, record: &Record, config: &Config, reason: String) -> Self {
        Self {
            kind,
            id: record.id.clone(),
            params: record.params.clone(),
            reason,
            versus: None,
            change: None,
            alike: 0,
            notes: Vec::new(),
            row: config.as_rust(),
            replay: String::new(),
        }
    }
}
