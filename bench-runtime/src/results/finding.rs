//! What a hunt reports.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::comparison::Versus;
use super::record::{Record, display_as_in_json};
use crate::params::Config;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub(crate) kind: Kind,
    pub(crate) id: String,
    pub(crate) params: IndexMap<String, serde_json::Value>,
    pub(crate) reason: String,
    /// Against the baseline for a loss, and against a neighbouring config for a cliff.
    pub(crate) versus: Option<Versus>,
    /// How many more were found and merged into this one.
    pub(crate) alike: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) notes: Vec<String>,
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
    Fragile,
    Slower,
    Cliff,
}

impl Kind {
    /// Whether it is about speed, and so needs confirming.
    pub(crate) fn is_slowness(self) -> bool {
        matches!(self, Self::Slower | Self::Cliff)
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
            alike: 0,
            notes: Vec::new(),
            row: config.as_rust(),
            replay: String::new(),
        }
    }

    /// The cases that show it.
    pub(crate) fn ids(&self) -> Vec<&str> {
        [&self.id[..]].into_iter().chain(self.versus.iter().map(|it| &it.id[..])).collect()
    }
}
