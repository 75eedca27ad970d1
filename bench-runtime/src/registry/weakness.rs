use serde::{Deserialize, Serialize};

use crate::base::display_as_in_json;

/// A kind of data on which a kernel can be wrong although it is right on the timed data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "docs/reference/probes.md describes each")]
pub enum Weakness {
    Large,
    Offset,
    Negative,
    Zero,
    Ties,
    Extremes,
    Alignment,
    Strides,
    Overread,
    Small,
    Infinity,
    Nan,
    Unread,
    Rows,
    Threads,
    History,
    Bias,
}

display_as_in_json!(Weakness);
