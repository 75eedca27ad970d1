//! On which data a time was taken. Two times are compared only if this is the same.

use opbench_runtime::plan::Feed;
use serde::{Deserialize, Serialize};

use crate::base::join;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TimingMethod {
    /// The inputs that had other values from call to call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) fresh: Vec<String>,
    /// The function's `rotate`, if it is over 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rotate: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    restores_changes_only: bool,
    /// In a model: the inputs of which each layer had its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) weights: Option<Vec<String>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    one_arena: bool,
}

impl TimingMethod {
    pub(crate) fn of(feed: &Feed, one_arena: bool) -> Self {
        Self {
            fresh: feed.fresh_inputs().cloned().collect(),
            rotate: feed.rotate.filter(|&count| count > 1),
            restores_changes_only: feed.restores_changes_only,
            weights: feed.model.as_ref().map(|it| it.weights.keys().cloned().collect()),
            one_arena,
        }
    }

    /// How a stored time was taken, unless that is as this one was. A file without a method has the first
    /// release's, which does not tell its `rotate`.
    pub(crate) fn contrast(&self, stored: Option<&Self>) -> Option<String> {
        let first = Self { rotate: self.rotate, ..Self::default() };
        let stored = stored.unwrap_or(&first);
        (self != stored).then(|| {
            format!("it is timed {}, and the baseline was timed {}", self.words(), stored.words())
        })
    }

    fn words(&self) -> String {
        let names = |all: &[String]| join(all.iter().map(|name| format!("`{name}`")), " and ");
        let parts = [
            self.weights.as_ref().map(|it| {
                if it.is_empty() {
                    "in a model".to_owned()
                } else {
                    format!("in a model with the weights {}", names(it))
                }
            }),
            (!self.fresh.is_empty()).then(|| format!("on fresh values of {}", names(&self.fresh))),
            self.rotate.map(|count| format!("with `rotate = {count}`")),
            self.restores_changes_only.then(|| "with only its changes restored".to_owned()),
            self.one_arena.then(|| "with one arena".to_owned()),
        ];
        Some(join(parts.into_iter().flatten(), ", "))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| "on one input".to_owned())
    }
}
