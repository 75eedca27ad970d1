//! Adding up the cases of a workload, each as often as it is called.

use std::collections::HashMap;

use indexmap::IndexMap;
use opbench_runtime::measure::{Comparison, Interval};
use opbench_runtime::plan::WorkRow;
use serde_json::Value;

use super::json::Results;
use super::label::Label;
use super::record::Record;
use super::standings::{Entrant, entrants};
use super::totals::{Part, Total, Weight, parts};
use super::uncompared::Gap;
use crate::base::{sort_by_key, sorted, unique};

/// A row that has a kernel, and its cases in one setting.
struct Matched<'a> {
    row: &'a WorkRow,
    group: Vec<&'a Record>,
    /// The fastest first.
    entrants: Vec<Entrant<'a>>,
}

/// Equal for a row and its cases.
pub(crate) fn row_key(
    op: &str,
    params: &IndexMap<String, Value>,
    label: &Label,
) -> (String, Vec<String>) {
    let own = params.iter().filter(|(name, _)| label.params().iter().all(|(it, _)| it != name));
    (op.to_owned(), sorted(own.map(|(name, value)| format!("{name}={value}"))))
}

/// Sets the totals and each case's weight. `threshold` is the least change that counts.
pub(crate) fn add_totals(results: &mut Results, threshold: f64) {
    let Some(work) = &results.workload else { return };
    let mut groups = HashMap::<_, Vec<&Record>>::new();
    for case in &results.cases {
        groups.entry(row_key(&case.op, &case.params, &case.label())).or_default().push(case);
    }
    let all = unique(results.cases.iter().map(Record::label).chain([Label::default()]));
    let is_whole = |label: &&Label| all.iter().all(|other| other == *label || !label.suits(other));
    let mut labels = Vec::from_iter(all.iter().filter(is_whole));
    sort_by_key(&mut labels, |it| it.threads.unwrap_or(0));
    let (mut totals, mut weights) = (Vec::new(), HashMap::new());
    for label in labels {
        let matched = |at: usize| {
            let row = &work.rows[at];
            let cases = groups
                .get(&row_key(&row.op, row.params.as_ref()?, &Label::default()))
                .into_iter()
                .flatten()
                .copied();
            // A group on a GPU runs once, and counts in every setting.
            let group = Vec::from_iter(cases.filter(|case| case.label().suits(label)));
            Some(Matched { row, entrants: entrants(&group), group })
        };
        let rows = Vec::from_iter((0..work.rows.len()).filter_map(matched));
        let at_count = totals_of(&rows, results, threshold);
        weights.extend(weights_of(&rows, &at_count));
        let Label { build, isa, threads } = label;
        let labelled =
            |total| Total { build: build.clone(), isa: isa.clone(), threads: *threads, ..total };
        totals.extend(at_count.into_iter().map(labelled));
    }
    let weights = Vec::from_iter(
        results.cases.iter().map(|case| weights.get(&std::ptr::from_ref(case)).copied()),
    );
    results.cases.iter_mut().zip(weights).for_each(|(case, weight)| case.weight = weight);
    results.totals = totals;
}

/// Over all rows, and then for each phase and each op.
fn totals_of(rows: &[Matched], results: &Results, threshold: f64) -> Vec<Total> {
    let mut totals = vec![];
    for (Part { phase, op }, rows) in parts(rows, |it| it.row) {
        let names = unique(rows.iter().flat_map(|it| &it.group).map(|case| case.function()));
        for contender in names.into_iter().map(Some).chain([None]) {
            let times = Vec::from_iter(
                rows.iter().filter_map(|it| Some((it.row.calls, it.entrant(contender)?))),
            );
            let tuned = times.iter().map(|(_, it)| it.record).filter(|it| it.variant.is_some());
            // The errors of one run may all lean one way, so the ends of the intervals are added too.
            let sum = |end: usize| times.iter().map(|(calls, it)| calls * it.ns[end]).sum();
            totals.push(Total {
                phase: phase.map(str::to_owned),
                op: op.map(str::to_owned),
                variants: unique(
                    tuned.filter(|_| contender.is_some()).map(|it| it.contender.clone()),
                ),
                build: None,
                isa: None,
                threads: None,
                contender: contender.map(str::to_owned),
                time_ns: (times.len() == rows.len()).then(|| [0, 1, 2].map(sum)),
                lacks: rows.len() - times.len(),
                change: change(&rows, contender, results, threshold),
            });
        }
    }
    totals
}

fn weights_of(rows: &[Matched], totals: &[Total]) -> HashMap<*const Record, Weight> {
    let mut weights = HashMap::new();
    let wholes = Vec::from_iter(totals.iter().filter(|total| total.is_whole()));
    for matched @ Matched { row, group, .. } in rows {
        for &case in group {
            let new = Weight { calls: 0.0, share: None, share_of_best: None };
            weights.entry(std::ptr::from_ref(case)).or_insert(new).calls += row.calls;
        }
        for total in &wholes {
            let Some(([all, ..], entrant)) =
                total.time_ns.zip(matched.entrant(total.contender.as_deref()))
            else {
                continue;
            };
            let Some(weight) = weights.get_mut(&std::ptr::from_ref(entrant.record)) else {
                continue;
            };
            let share = if total.contender.is_some() {
                &mut weight.share
            } else {
                &mut weight.share_of_best
            };
            *share.get_or_insert(0.0) += row.calls * entrant.ns[0] / all;
        }
    }
    weights
}

impl Matched<'_> {
    /// One function, or with `None` the fastest.
    fn entrant(&self, contender: Option<&str>) -> Option<&Entrant<'_>> {
        self.entrants.iter().find(|it| contender.is_none_or(|name| name == it.record.function()))
    }
}

/// Over the cases that were compared, which leaves out peers and what is new. `None` if any other case was
/// not compared, unless that is waived.
fn change(
    rows: &[&Matched],
    contender: Option<&str>,
    results: &Results,
    threshold: f64,
) -> Option<Comparison> {
    let counts = |case: &Record| contender.is_none_or(|name| name == case.function());
    let (mut now, mut before, mut coarse) = (0.0, [0.0; 3], false);
    for Matched { row, group, entrants } in rows {
        let is_unmeasured = |case: &&Record| {
            case.uncompared.as_ref().is_some_and(|it| it.cause != Gap::Added)
                && !results.is_waived(&case.id)
        };
        if group.iter().copied().filter(is_unmeasured).any(counts) {
            return None;
        }
        let compared = entrants
            .iter()
            .filter(|it| counts(it.record))
            .filter_map(|it| Some((it.ns[0], it.record.change?)));
        let compared: Vec<(f64, Comparison)> = compared.collect();
        coarse |= compared.iter().any(|(_, it)| it.coarse);
        now += row.calls * compared.first().map_or(0.0, |(ns, _)| *ns);
        for (end, before) in before.iter_mut().enumerate() {
            let earlier = compared.iter().map(|(ns, it)| ns / [it.ratio, it.low, it.high][end]);
            *before += row.calls * earlier.reduce(f64::min).unwrap_or(0.0);
        }
    }
    let [estimate, low, high] = before.map(|before| (now / before).ln());
    let is_finite = [estimate, low, high].iter().all(|it| it.is_finite());
    is_finite
        .then(|| Comparison { coarse, ..Interval { estimate, low, high }.comparison(threshold) })
}

#[cfg(test)]
mod tests {
    use opbench_runtime::measure::Verdict;
    use opbench_runtime::plan::ModelWork;

    use super::super::examples::{group, run};
    use super::super::record::Status;
    use super::*;

    /// `base` takes 100 ns at both shapes, and `fast` 50 at one that is called 9 times, and 200 at the other.
    fn weighted() -> Results {
        let cases =
            [group("dot", "n=1", 8, 100.0, 0.5), group("dot", "n=2", 8, 100.0, 2.0)].concat();
        let row = |at: usize, calls| {
            let params = Some(cases[at].params.clone());
            WorkRow { op: "dot".into(), phase: None, params, calls, measured_ns: None }
        };
        let rows = vec![row(0, 4.0), row(2, 1.0), row(0, 5.0)];
        Results { workload: Some(ModelWork { rows, ..ModelWork::default() }), cases, ..run(&[]) }
    }

    fn times(results: &mut Results) -> Vec<Option<f64>> {
        add_totals(results, 0.02);
        results.totals.iter().map(|total| total.time_ns.map(|[ns, ..]| ns)).collect()
    }

    #[test]
    fn calls_weigh_the_times_and_a_gap_leaves_no_total() {
        let mut results = weighted();
        assert_eq!(times(&mut results), [1000.0, 650.0, 550.0].map(Some));
        assert_eq!(results.totals[0].time_ns, Some([1000.0, 990.0, 1010.0]));
        let weight = Weight { calls: 1.0, share: Some(0.1), share_of_best: Some(100.0 / 550.0) };
        assert_eq!(results.cases[2].weight, Some(weight));

        results.cases[3].status = Status::Skipped;
        assert_eq!(times(&mut results), [Some(1000.0), None, Some(550.0)]);
        results.cases.truncate(2);
        assert_eq!(times(&mut results), [None; 3]);
    }

    #[test]
    fn the_change_of_a_total_follows_the_weights() {
        let mut results = weighted();
        for (case, ratio) in results.cases.iter_mut().zip([1.0, 0.5, 1.0, 2.0]) {
            case.change = Some(Comparison::new(ratio, [ratio * 0.99, ratio * 1.01], Verdict::Same));
        }
        add_totals(&mut results, 0.02);
        let changes = results.totals.iter().map(|total| total.change.unwrap());
        let found = Vec::from_iter(changes.map(|it| (format!("{:.2}", it.ratio), it.verdict)));
        let expected =
            [("1.00", Verdict::Same), ("0.65", Verdict::Faster), ("0.55", Verdict::Faster)];
        assert_eq!(found, expected.map(|(ratio, verdict)| (ratio.to_owned(), verdict)));

        results.waived = vec!["dot/fast".into()];
        add_totals(&mut results, 0.02);
        assert_eq!(results.totals[1].change.unwrap().verdict, Verdict::Faster);
        results.waived.clear();

        results.cases[3].change = None;
        let mut with = |cause: Gap| {
            results.cases[3].uncompared = Some(cause.because(""));
            add_totals(&mut results, 0.02);
            results.totals[1].change.map(|it| it.ratio)
        };
        assert_eq!([with(Gap::OtherInputs), with(Gap::Added)], [None, Some(0.5)]);
    }
}
