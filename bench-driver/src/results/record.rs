use indexmap::IndexMap;
use opbench_runtime::__private::Weakness;
use opbench_runtime::measure::{Comparison, Time};
use opbench_runtime::plan::{Cache, CaseInfo, CaseKey};
use opbench_runtime::protocol::{Allocations, Distance, Fragility, Leftover, Note, OutputChange};
use opbench_runtime::tensor::TensorInfo;
use serde::{Deserialize, Serialize};

use super::explanation::{Explanation, Width};
use super::label::Label;
use super::method::TimingMethod;
use super::notes;
use super::resources::{Limit, Roof};
use super::saved::Saved;
use super::scaling::Scaling;
use super::totals::Weight;
use super::tuned::{Rank, Tuned};
use super::uncompared::Uncompared;
use super::versus::Versus;
use crate::base::{Cause, Failure, display_as_in_json};

/// The outcome of one case.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) id: CaseKey,
    pub(crate) op: String,
    pub(crate) contender: String,
    pub(crate) tags: Vec<String>,
    /// Numbers, booleans, strings, or (nested) arrays for shapes.
    pub(crate) params: IndexMap<String, serde_json::Value>,
    /// With `--build`: the name of its build, which is also a parameter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) build: Option<String>,
    /// With `--isa`: its tier, which is also a parameter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) isa: Option<String>,
    /// In a run with several thread counts: its own, which is also its last parameter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) threads: Option<usize>,
    /// Set for a variant of a tuned function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) variant: Option<Tuned>,
    pub(crate) device: String,
    /// Whether the others of the group are compared with this case.
    #[serde(default)]
    pub(crate) baseline: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) peer: bool,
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
    /// What it could not be probed for, here or at another config.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unprobed: Vec<Weakness>,
    /// How many of its calls had their answers audited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) audited_calls: Option<usize>,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) method: Option<TimingMethod>,
    /// The least time of several short runs. Only stored files have it.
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
    /// Against the same case in the first build and tier, in a run with several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) relative: Option<Versus>,
    /// Of its hot code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) vector_bits: Option<Width>,
    /// In the other build.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) vector_bits_before: Option<Width>,
    /// Of a regression.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) likeliest_cause: Option<String>,
    /// With `--against last`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) best_so_far: Option<Best>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) explanation: Option<Box<Explanation>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) weight: Option<Weight>,
    pub(crate) change: Option<Comparison>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) output_change: Option<OutputChange>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) uncompared: Option<Uncompared>,
    /// In a stored baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) saved: Option<Saved>,
    /// What a reader of the time should know.
    #[serde(default, with = "notes", skip_serializing_if = "Vec::is_empty")]
    pub(crate) notes: Vec<Note>,
    /// The command that runs a failed or fragile case alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) replay: Option<String>,
}

impl Record {
    /// For a case that has not run.
    pub(crate) fn of(case: CaseInfo, label: &Label) -> Self {
        let CaseInfo {
            id,
            op,
            contender,
            tags,
            mut params,
            axes,
            device,
            baseline,
            peer,
            inputs,
            outputs,
            bytes,
            flops,
            cache,
        } = case;
        params.extend(label.params().into_iter().map(|(name, value)| (name.to_owned(), value)));
        let variant = axes.map(|values| Tuned::new(id.function(), values));
        let id = label.applied_to(&id);
        let Label { build, isa, threads } = label.clone();
        Self {
            id,
            op,
            contender,
            tags,
            params,
            build,
            isa,
            threads,
            variant,
            device,
            baseline,
            peer,
            inputs,
            outputs,
            bytes,
            flops,
            cache,
            ..Self::default()
        }
    }

    /// For a case that was skipped or has failed, and of which no more is known.
    pub(crate) fn stopped(self, Failure { cause, reason }: Failure) -> Self {
        Self {
            status: if cause == Cause::Skip { Status::Skipped } else { Status::Failed },
            check: if cause.is_wrong() { Check::Failed } else { Check::None },
            reason: Some(reason),
            cause: Some(cause),
            ..self
        }
    }

    pub(crate) fn label(&self) -> Label {
        Label { build: self.build.clone(), isa: self.isa.clone(), threads: self.threads }
    }

    /// Its id, less its label.
    pub(crate) fn case(&self) -> CaseKey {
        let mut key = self.id.clone();
        key.params.truncate(key.params.len().saturating_sub(self.label().params().len()));
        key
    }

    /// What a selection looks at.
    pub(crate) fn info(&self) -> CaseInfo {
        let Self { tags, device, inputs, outputs, .. } = self.clone();
        CaseInfo { id: self.case(), tags, device, inputs, outputs, ..CaseInfo::default() }
    }

    /// The contender, or the tuned function that it is a variant of.
    pub(crate) fn function(&self) -> &str {
        self.variant.as_ref().map_or(&self.contender, |variant| &variant.of)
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

    /// Whether its time counts as its function's. Of a tuned function's variants, only the best one's does.
    pub(crate) fn stands_for_its_function(&self) -> bool {
        self.rank().is_none_or(|rank| rank == Rank::Best)
    }

    /// The change in its function's time.
    pub(crate) fn judged_change(&self) -> Option<Comparison> {
        self.change.filter(|_| self.stands_for_its_function())
    }

    /// What the other build takes, at the speed that the machine had for this time.
    pub(crate) fn time_before(&self) -> Option<f64> {
        let change = self.change.filter(|it| !it.coarse)?;
        Some(self.time_ns?.median / change.median_ratio.unwrap_or(change.ratio))
    }

    /// What the best build so far takes, likewise.
    pub(crate) fn best_time(&self) -> Option<f64> {
        Some(self.time_ns?.median / self.best_so_far.as_ref()?.ratio.unwrap_or(1.0))
    }

    /// The time that every winner, total, rate and tracker's file goes by. There is none if it is impossible.
    pub(crate) fn sound_time(&self) -> Option<Time> {
        self.time_ns
            .filter(|time| self.status == Status::Ok && !self.impossible && time.median > 0.0)
    }

    pub(crate) fn has_failed(&self, is_strict: bool) -> bool {
        self.status == Status::Failed || (is_strict && !self.fragile.is_empty())
    }

    /// Why the output differs from the other build's by more than the tolerance, if it does.
    pub(crate) fn output_mismatch(&self) -> Option<&str> {
        self.output_change.as_ref()?.mismatch.as_deref()
    }

    /// Gigabytes per second at the median time.
    pub(crate) fn gbps(&self) -> Option<f64> {
        self.per_ns(self.bytes.filter(|&bytes| bytes > 0)? as f64)
    }

    pub(crate) fn gflops(&self) -> Option<f64> {
        self.per_ns(self.flops?)
    }

    fn per_ns(&self, amount: f64) -> Option<f64> {
        Some(amount / self.sound_time()?.median).filter(|rate| rate.is_finite())
    }
}

/// The kept build that is the quickest at one case. A later one takes its place only with the verdict `faster`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Best {
    /// 0 is this build, and 1 the last.
    pub(crate) builds_ago: u64,
    /// Its contender there. That of a tuned function may be another variant.
    pub(crate) contender: String,
    /// This time over that one, if this one is `slower`.
    pub(crate) ratio: Option<f64>,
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

display_as_in_json!(Status, Check);
