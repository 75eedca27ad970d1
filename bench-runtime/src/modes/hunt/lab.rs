//! What a hunt is asked to do, and how it runs cases.

use crate::base::Seed;
use crate::params::Config;
use crate::results::{Paired, Record};

#[derive(Debug, Clone, Copy)]
pub(super) struct Goal {
    pub(super) seconds: f64,
    pub(super) seed: Seed,
    /// False if only failures are looked for.
    pub(super) times: bool,
    /// The least time over the baseline's that is a finding.
    pub(super) least_loss: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effort {
    /// No timing.
    Check,
    /// A few milliseconds of timing, which is enough to make a config a suspect.
    Glance,
    /// Full timing, in a fresh process.
    Confirm,
    /// No timing, and every probe for fragility.
    Probe,
}

pub(super) trait Lab {
    /// Seconds since the hunt began.
    fn now(&self) -> f64;

    /// Checks and times the contenders that an op has at a config.
    fn run(&mut self, op: &str, config: &Config, effort: Effort) -> Vec<Record>;

    /// Times one contender at two configs in alternation, in a fresh process.
    fn pair(&mut self, op: &str, contender: &str, configs: [&Config; 2]) -> Option<Paired>;
}
