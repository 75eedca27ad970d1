//! The configs that looked slow in a glance, and wait to be confirmed.

use std::cmp::Ordering;

use opbench_runtime::Config;
use opbench_runtime::plan::Space;

use super::cliff::Point;
use super::findings::{Cluster, Findings};
use crate::base::sort_by;

/// A suspect must look this much worse than its cluster's finding to be worth confirming.
const WORSE: f64 = 1.2;
const MOST_SUSPECTS: usize = 256;

pub(super) struct Suspect {
    pub(super) space: Space,
    pub(super) config: Config,
    pub(super) cluster: Cluster,
    pub(super) severity: f64,
    /// `None` for a loss to the baseline, or to the other build.
    pub(super) cliff: Option<Neighbourhood>,
}

/// A config and its neighbours along one parameter.
pub(super) struct Neighbourhood {
    pub(super) parameter: &'static str,
    pub(super) here: Point,
    pub(super) neighbours: Vec<Point>,
}

impl Suspect {
    pub(super) fn would_add_to(&self, findings: &Findings) -> bool {
        findings.severity(&self.cluster).is_none_or(|known| self.severity / known > WORSE)
    }
}

#[derive(Default)]
pub(super) struct Suspects(pub(super) Vec<Suspect>);

impl Suspects {
    pub(super) fn add(&mut self, new: Vec<Suspect>, findings: &Findings) {
        self.0.extend(new);
        if self.0.len() > 2 * MOST_SUSPECTS {
            self.rank(findings);
            self.0.drain(..self.0.len().saturating_sub(MOST_SUSPECTS));
        }
    }

    pub(super) fn take_worst(&mut self, findings: &Findings) -> Option<Suspect> {
        self.rank(findings);
        self.0.pop()
    }

    /// Puts the most promising last: those of a new cluster, and then by how much worse they look.
    fn rank(&mut self, findings: &Findings) {
        self.0.retain(|suspect| suspect.would_add_to(findings));
        let promise = |suspect: &Suspect| {
            let known = findings.severity(&suspect.cluster);
            (known.is_none(), suspect.severity / known.unwrap_or(1.0))
        };
        sort_by(&mut self.0, |a, b| promise(a).partial_cmp(&promise(b)).unwrap_or(Ordering::Equal));
    }
}
