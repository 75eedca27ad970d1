use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::accuracy::{Distance, Fragility, OutputChange, Weakness};
use super::comparison::{Comparison, Verdict, Versus};
use super::resources::{Allocations, Leftover, Limit, Roof, Workload};
use super::saved::Saved;
use super::scaling::{Scaling, THREADS, id_at_threads};
use super::tensor_info::TensorInfo;
use super::totals::Weight;
use super::tuned::{Rank, Tuned};
use crate::base::{Cause, Failure};
use crate::tensor::Format;

/// The outcome of one case.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) id: String,
    pub(crate) op: String,
    pub(crate) contender: String,
    pub(crate) tags: Vec<String>,
    /// Numbers, booleans, strings, or (nested) arrays for shapes.
    pub(crate) params: IndexMap<String, serde_json::Value>,
    /// Set for a variant of a tuned function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) variant: Option<Tuned>,
    pub(crate) device: String,
    /// Whether the others of the group are compared with this case.
    #[serde(default)]
    pub(crate) baseline: bool,
    pub(crate) status: Status,
    pub(crate) reason: Option<String>,
    /// Known only during the run.
    #[serde(skip)]
    pub(crate) cause: Option<Cause>,
    pub(crate) check: Check,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<Distance>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) fragile: Vec<Fragility>,
    /// What the time budget left no room to probe for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unprobed: Vec<Weakness>,
    #[serde(default)]
    pub(crate) inputs: IndexMap<String, TensorInfo>,
    /// The `#[out]` arguments.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) outputs: IndexMap<String, TensorInfo>,
    /// Moved by one call.
    pub(crate) bytes: Option<u64>,
    pub(crate) flops: Option<f64>,
    #[serde(default)]
    pub(crate) cache: Cache,
    #[serde(default)]
    pub(crate) samples: usize,
    pub(crate) time_ns: Option<Time>,
    /// The least time over several visits, which runs with a stored baseline make.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) best_ns: Option<f64>,
    /// The mean time of a call, if rare slow calls set it apart from the median.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) mean_call_ns: Option<f64>,
    /// CPU time over wall time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cores: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) allocations: Option<Allocations>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) leaves: Vec<Leftover>,
    /// Known only during the run.
    #[serde(skip)]
    pub(crate) workload: Option<Workload>,
    pub(crate) limit: Option<Limit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) roof: Option<Roof>,
    /// Whether no machine of this kind could do the case's work in its time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) impossible: bool,
    /// Against the baseline.
    pub(crate) versus: Option<Versus>,
    /// For the fastest of a group: against the second fastest, unless one of them is the baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lead: Option<Versus>,
    /// Against the same case with the fewest threads, in a run with several counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) scaling: Option<Scaling>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) weight: Option<Weight>,
    pub(crate) change: Option<Comparison>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) output_change: Option<OutputChange>,
    /// In a stored baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) saved: Option<Saved>,
    /// What a reader of the time should know.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) notes: Vec<String>,
    /// The command that runs a failed or fragile case alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) replay: Option<String>,
}

impl Record {
    /// The part of the id that spells the config, such as `n=4096,dtype=f32`.
    pub(crate) fn config(&self) -> &str {
        self.id.splitn(3, '/').nth(2).unwrap_or_default()
    }

    /// The contender, or the tuned function that it is a variant of.
    pub(crate) fn function(&self) -> &str {
        self.variant.as_ref().map_or(&self.contender, |variant| &variant.of)
    }

    /// The record of another contender at the same config, which is not the baseline.
    pub(crate) fn renamed(self, contender: &str) -> Self {
        let id = format!("{}/{contender}/{}", self.op, self.config());
        Self { id, contender: contender.to_owned(), baseline: false, variant: None, ..self }
    }

    /// Makes the count a parameter of this case, and of those that it is compared with.
    pub(crate) fn set_threads(&mut self, threads: usize) {
        let others = [&mut self.versus, &mut self.lead].into_iter().flatten().map(|it| &mut it.id);
        others.chain([&mut self.id]).for_each(|id| *id = id_at_threads(id, threads));
        self.params.insert(THREADS.to_owned(), threads.into());
    }

    pub(crate) fn rank(&self) -> Option<Rank> {
        self.variant.as_ref()?.rank
    }

    pub(crate) fn over_best(&self) -> Option<f64> {
        self.variant.as_ref()?.over_best
    }

    /// Orders the variants of one function: the best first, and those without a rank last.
    pub(crate) fn by_rank(&self, other: &Self) -> std::cmp::Ordering {
        let [ours, theirs] = [self, other].map(|it| it.rank().map_or(u8::MAX, |rank| rank as u8));
        let ratio = |record: &Self| record.over_best().unwrap_or(f64::INFINITY);
        ours.cmp(&theirs).then(ratio(self).total_cmp(&ratio(other)))
    }

    /// Has no effect unless this is a variant.
    pub(crate) fn set_rank(&mut self, rank: Option<Rank>, over_best: Option<f64>) {
        if let Some(variant) = &mut self.variant {
            (variant.rank, variant.over_best) = (rank, over_best.filter(|it| it.is_finite()));
        }
    }

    /// Records a skip or a failure. Such a case has no time and no speed-up.
    pub(crate) fn stop(&mut self, failure: impl Into<Failure>) {
        let Failure { cause, reason } = failure.into();
        self.status = if cause == Cause::Skip { Status::Skipped } else { Status::Failed };
        self.check = if cause.is_wrong() { Check::Failed } else { Check::None };
        self.reason = Some(reason);
        self.cause = Some(cause);
        self.samples = 0;
        (self.time_ns, self.versus, self.change, self.limit) = Default::default();
        (self.mean_call_ns, self.cores, self.allocations, self.lead) = Default::default();
        (self.workload, self.roof, self.impossible) = Default::default();
        (self.fragile, self.unprobed) = Default::default();
        self.set_rank(None, None);
    }

    pub(crate) fn stopped(mut self, failure: impl Into<Failure>) -> Self {
        self.stop(failure);
        self
    }

    pub(crate) fn has_failed(&self, is_strict: bool) -> bool {
        self.status == Status::Failed || (is_strict && !self.fragile.is_empty())
    }

    /// Adds a note, unless the record has it already.
    pub(crate) fn note(&mut self, text: String) {
        if !self.notes.contains(&text) {
            self.notes.push(text);
        }
    }

    /// Why the output differs from the other build's by more than the tolerance, if it does.
    pub(crate) fn output_mismatch(&self) -> Option<&str> {
        self.output_change.as_ref()?.mismatch.as_deref()
    }

    /// Sets `limit` from the device's bandwidth, which is measured only if the case has a rate.
    pub(crate) fn set_limit(&mut self, device_gbps: impl FnOnce() -> Option<f64>) {
        let rates = self.gbps().and_then(|reached| Some((reached, device_gbps()?)));
        let limit = rates.map(|(reached, gbps)| Limit { gbps, share: reached / gbps });
        self.limit = limit.filter(|limit| limit.share.is_finite());
    }

    /// Gigabytes per second at the median time, unless that is impossible.
    pub(crate) fn gbps(&self) -> Option<f64> {
        self.per_ns(self.bytes.filter(|&bytes| bytes > 0)? as f64)
    }

    pub(crate) fn gflops(&self) -> Option<f64> {
        self.per_ns(self.flops?)
    }

    fn per_ns(&self, amount: f64) -> Option<f64> {
        Some(amount / self.time_ns?.median).filter(|rate| rate.is_finite() && !self.impossible)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    #[default]
    Ok,
    Skipped,
    Failed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Check {
    Passed,
    Failed,
    #[default]
    None,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Cache {
    #[default]
    Hot,
    Cold,
}

/// Nanoseconds for one call. `low` and `high` bound the median.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Time {
    pub(crate) median: f64,
    pub(crate) low: f64,
    pub(crate) high: f64,
    pub(crate) mean: f64,
    pub(crate) std: f64,
    pub(crate) min: f64,
    pub(crate) max: f64,
}

macro_rules! display_as_in_json {
    ($($type:ty),+) => {$(
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(f)
            }
        }
    )+};
}
pub(super) use display_as_in_json;
display_as_in_json!(Status, Check, Cache, Verdict, Format, Weakness);
