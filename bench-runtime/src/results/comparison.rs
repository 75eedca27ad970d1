//! One time over another, and the verdict on it.

use serde::{Deserialize, Serialize};

/// The largest factor that placement is taken to explain. Tight loops have shown a little over 2.
const REACH_OF_PLACEMENT: f64 = 2.5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub(crate) struct Versus {
    /// The other case's.
    pub(crate) id: String,
    #[serde(flatten)]
    pub(crate) comparison: Comparison,
}

// In place of `flatten`, as for `TensorInfo`.
impl TryFrom<serde_json::Value> for Versus {
    type Error = serde_json::Error;

    fn try_from(fields: serde_json::Value) -> serde_json::Result<Self> {
        let comparison = Comparison::deserialize(&fields)?;
        Ok(Self { id: String::deserialize(&fields["id"])?, comparison })
    }
}

/// This case's time over another's, with its interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Comparison {
    pub(crate) ratio: f64,
    pub(crate) low: f64,
    pub(crate) high: f64,
    pub(crate) verdict: Verdict,
    /// Set if the means disagree with the medians. `ratio` and `verdict` are then those of the means.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) median_ratio: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) placement: Option<CodePlacement>,
}

impl Comparison {
    pub(crate) fn new(ratio: f64, [low, high]: [f64; 2], verdict: Verdict) -> Self {
        Self { ratio, low, high, verdict, median_ratio: None, placement: None }
    }

    /// The other's time over this one's.
    pub(crate) fn reversed(self) -> Self {
        let verdict = match self.verdict {
            Verdict::Faster => Verdict::Slower,
            Verdict::Slower => Verdict::Faster,
            level => level,
        };
        let [ratio, low, high] = [self.ratio, self.high, self.low].map(f64::recip);
        Self { ratio, low, high, verdict, median_ratio: self.median_ratio.map(f64::recip), ..self }
    }

    /// Whether this is a difference that the placement of the code alone could make.
    pub(crate) fn may_be_placement(&self) -> bool {
        matches!(self.verdict, Verdict::Faster | Verdict::Slower)
            && self.ratio.max(1.0 / self.ratio) < REACH_OF_PLACEMENT
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Faster,
    Slower,
    Same,
    Unclear,
}

/// What is known of how the place of the machine code bears on a comparison.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CodePlacement {
    /// The verdict holds across several placements.
    Varied,
    /// As `Varied`, and the two builds have the same machine code for the case.
    SameCode,
    /// The difference may come from where the linker put the code.
    AsLinked,
}
