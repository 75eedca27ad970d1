use serde::{Deserialize, Serialize};

use opbench_runtime::measure::Comparison;
use opbench_runtime::plan::CaseKey;

/// A comparison with another case of the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub(crate) struct Versus {
    /// The other case's.
    pub(crate) id: CaseKey,
    #[serde(flatten)]
    pub(crate) comparison: Comparison,
}

// In place of `flatten`, as for `TensorInfo`.
impl TryFrom<serde_json::Value> for Versus {
    type Error = serde_json::Error;

    fn try_from(fields: serde_json::Value) -> serde_json::Result<Self> {
        let comparison = Comparison::deserialize(&fields)?;
        Ok(Self { id: CaseKey::deserialize(&fields["id"])?, comparison })
    }
}
