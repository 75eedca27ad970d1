//! One time over another, and the verdict on it.

use serde::{Deserialize, Serialize};

use crate::base::display_as_in_json;

/// The largest factor that placement is taken to explain. Tight loops have shown a little over 2.
const REACH_OF_PLACEMENT: f64 = 2.5;

/// This case's time over another's, with its interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
    pub verdict: Verdict,
    /// Set if the means disagree with the medians. `ratio` and `verdict` are then those of the means.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub median_ratio: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<CodePlacement>,
    /// Whether the other time was read from a file, and not taken in turn with this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub coarse: bool,
}

impl Comparison {
    pub fn new(ratio: f64, [low, high]: [f64; 2], verdict: Verdict) -> Self {
        Self { ratio, low, high, verdict, median_ratio: None, placement: None, coarse: false }
    }

    /// The other's time over this one's.
    pub fn reversed(self) -> Self {
        let verdict = match self.verdict {
            Verdict::Faster => Verdict::Slower,
            Verdict::Slower => Verdict::Faster,
            level => level,
        };
        let [ratio, low, high] = [self.ratio, self.high, self.low].map(f64::recip);
        Self { ratio, low, high, verdict, median_ratio: self.median_ratio.map(f64::recip), ..self }
    }

    /// Whether this is a difference that the placement of the code alone could make.
    pub fn may_be_placement(&self) -> bool {
        self.differs() && self.ratio.max(1.0 / self.ratio) < REACH_OF_PLACEMENT
    }

    pub fn differs(&self) -> bool {
        matches!(self.verdict, Verdict::Faster | Verdict::Slower)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Faster,
    Slower,
    Same,
    Unclear,
}

display_as_in_json!(Verdict);

/// What is known of how the place of the machine code bears on a comparison.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CodePlacement {
    /// The verdict holds across several placements.
    Varied,
    /// As `Varied`, and the two builds have the same machine code for the case.
    SameCode,
    /// The difference may come from where the linker put the code.
    AsLinked,
}
