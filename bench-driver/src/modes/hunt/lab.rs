//! What a hunt is asked to do, and how it runs cases.

use opbench_runtime::Config;
use opbench_runtime::measure::Comparison;

use super::findings::Cluster;
use crate::base::Seed;
use crate::results::Record;

#[derive(Debug, Clone, Copy)]
pub(super) struct Goal {
    pub(super) seconds: f64,
    pub(super) seed: Seed,
    /// False if only failures are looked for.
    pub(super) times: bool,
    /// The least time over the baseline's that is a finding.
    pub(super) least_loss: f64,
    /// The least time over the other build's that is one.
    pub(super) least_change: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effort {
    /// No timing.
    Check,
    /// No timing, and every probe for fragility.
    Probe,
    /// As `Check`, and answers are compared with the other build's, if there is one.
    Compare,
    /// As `Compare`, and a few milliseconds of timing. That is enough to make a config a suspect.
    Glance,
}

/// One contender at two configs.
pub(super) struct Paired {
    /// Of each config's group.
    pub(super) records: [Vec<Record>; 2],
    pub(super) comparison: Option<Comparison>,
}

pub(super) trait Lab {
    /// Seconds since the hunt began.
    fn now(&self) -> f64;

    /// Runs the contenders that an op has at a config, at each thread count.
    fn run(&mut self, op: &str, config: &Config, effort: Effort) -> Vec<Record>;

    /// Measures a cluster's contender as a sweep does: against its baseline for a loss, and against the other
    /// build for a regression.
    fn measure(&mut self, cluster: &Cluster, config: &Config) -> Vec<Record>;

    /// Times a cluster's contender at two configs in turn.
    fn pair(&mut self, cluster: &Cluster, configs: [&Config; 2]) -> Paired;
}
