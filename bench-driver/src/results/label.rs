//! The parameters that a run adds to an id, if it has one case in several settings.

use opbench_runtime::Value;
use opbench_runtime::plan::CaseKey;

pub(crate) const THREADS: &str = "threads";
/// In the order in which they end an id.
pub(crate) const LABELS: [&str; 3] = ["build", "isa", THREADS];

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Label {
    pub(crate) build: Option<String>,
    pub(crate) isa: Option<String>,
    pub(crate) threads: Option<usize>,
}

impl Label {
    pub(crate) fn params(&self) -> Vec<(&'static str, serde_json::Value)> {
        let Self { build, isa, threads } = self.clone();
        let values = [build.map(Into::into), isa.map(Into::into), threads.map(Into::into)];
        LABELS.into_iter().zip(values).filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// The key with these as its last parameters.
    pub(crate) fn applied_to(&self, key: &CaseKey) -> CaseKey {
        let spelled = |value: serde_json::Value| {
            value.as_str().map_or(value.to_string(), |text| Value::from(text).to_string())
        };
        let mut key = key.clone();
        key.params.extend(
            self.params().into_iter().map(|(name, value)| (name.to_owned(), spelled(value))),
        );
        key
    }

    /// Whether a case with this label counts in that setting. One on a GPU has no tier and no thread count.
    pub(crate) fn suits(&self, other: &Self) -> bool {
        self.params().iter().all(|it| other.params().contains(it))
    }
}
