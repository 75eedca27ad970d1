//! Where a variant of a tuned function stands among the others.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::base::display_as_in_json;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tuned {
    /// The name of the function.
    pub(crate) of: String,
    pub(crate) values: IndexMap<String, serde_json::Value>,
    /// `None` if it was not timed.
    pub(crate) rank: Option<Rank>,
    /// Its time over that of the best variant. For one that was dropped, this is rough.
    pub(crate) over_best: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Rank {
    Best,
    /// Measured in full.
    Finalist,
    /// Checked, and then left behind in a brief measurement. It has no time.
    Dropped,
}

display_as_in_json!(Rank);

impl Tuned {
    pub(crate) fn new(function: &str, values: IndexMap<String, serde_json::Value>) -> Self {
        Self { of: function.to_owned(), values, rank: None, over_best: None }
    }
}
