//! What the checks found out about a case, beyond whether it passed.

use serde::{Deserialize, Serialize};

use crate::check::Deviation;

/// How far an answer on the timed data lies from another. A number that is not finite is `None`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Distance {
    /// The contender whose answer it was compared with. `None` stands for a reference, or another build.
    pub(crate) against: Option<String>,
    /// The absolute error of the worst element.
    pub(crate) worst: Option<f64>,
    /// The norm of the error over the norm of the expected output.
    pub(crate) norm: Option<f64>,
}

impl Distance {
    pub(crate) fn new(Deviation { worst, norm }: Deviation, against: Option<String>) -> Self {
        let [worst, norm] = [worst, norm].map(|value| value.is_finite().then_some(value));
        Self { against, worst, norm }
    }
}

/// How this build's output differs from that of the build in `--against`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct OutputChange {
    pub(crate) worst: Option<f64>,
    pub(crate) norm: Option<f64>,
    /// Set if the difference is beyond the tolerance.
    pub(crate) mismatch: Option<String>,
}

/// A kind of data on which a kernel can be wrong although it is right on the timed data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "only generated code names these")]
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
}

/// One way in which a case is fragile.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fragility {
    pub(crate) cause: Weakness,
    pub(crate) reason: String,
    /// Those whose layout it depends on, if that is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) arguments: Vec<String>,
}
