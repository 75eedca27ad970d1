//! Records for tests.

use opbench_runtime::measure::{Comparison, Time, Verdict};
use opbench_runtime::plan::CaseKey;

use super::json::{FORMAT, Results};
use super::record::{Check, Record};
use super::resources::Limit;
use super::tuned::{Rank, Tuned};
use super::versus::Versus;

/// Uses every field of format 1. Never edit it: every release must open it.
pub(crate) const FORMAT_1: &str = include_str!("../../tests/fixtures/format-1.json");

pub(crate) fn fixture() -> Results {
    serde_json::from_str(FORMAT_1).unwrap()
}

/// A run in which each of these cases takes 100 ns.
pub(crate) fn run(ids: &[&str]) -> Results {
    let cases = ids.iter().map(|id| case(id, 100.0)).collect();
    Results { format: FORMAT, target: "pkg/ops".into(), cases, ..Results::default() }
}

/// A timed case. The contender `base` is a baseline.
pub(crate) fn case(id: &str, ns: f64) -> Record {
    let id = CaseKey::parse(id);
    let params = id.params.iter().map(|(name, value)| {
        (name.clone(), serde_json::from_str(value).unwrap_or_else(|_| value[..].into()))
    });
    Record {
        id: id.clone(),
        op: id.op.clone(),
        contender: id.contender.clone(),
        params: params.collect(),
        device: "cpu".into(),
        baseline: id.contender == "base",
        time_ns: time(ns),
        ..Record::default()
    }
}

/// A baseline that takes `ns`, and a rival that takes `ratio` times as long.
pub(crate) fn group(op: &str, config: &str, bytes: u64, ns: f64, ratio: f64) -> [Record; 2] {
    let record =
        |name, ns| Record { bytes: Some(bytes), ..case(&format!("{op}/{name}/{config}"), ns) };
    let base = record("base", ns);
    let verdict = if ratio < 1.0 { Verdict::Faster } else { Verdict::Slower };
    let comparison = Comparison::new(ratio, [ratio * 0.95, ratio * 1.05], verdict);
    let versus = Some(Versus { id: base.id.clone(), comparison });
    let mut group = [base, Record { versus, check: Check::Passed, ..record("fast", ns * ratio) }];
    group.iter_mut().for_each(|record| {
        record.limit = record.gbps().map(|it| Limit { gbps: 40.0, share: it / 40.0 })
    });
    group
}

pub(crate) fn time(ns: f64) -> Option<Time> {
    let (low, high) = (ns * 0.99, ns * 1.01);
    Some(Time { median: ns, low, high, mean: ns, std: ns / 50.0, min: low, max: high })
}

pub(crate) fn ids(results: &Results) -> Vec<String> {
    results.cases.iter().map(|case| case.id.to_string()).collect()
}

pub(crate) fn renamed(record: &Record, contender: &str) -> Record {
    Record { id: record.id.of_rival(contender), contender: contender.into(), ..record.clone() }
}

pub(crate) fn ranked(function: &str, rank: Rank, over_best: Option<f64>) -> Option<Tuned> {
    Some(Tuned { rank: Some(rank), over_best, ..Tuned::new(function, Default::default()) })
}
