//! Adding up the cases of a workload, each as often as it is called.

use std::collections::HashMap;

use crate::base::unique;
use crate::measure::Interval;
use crate::results::{
    Comparison, Rank, Record, Results, Status, Total, Weight, WorkRow, group_key,
};

/// A row that has a kernel, and the positions of its records.
type Matched<'a> = (&'a WorkRow, &'a [usize]);

/// Sets the totals and each case's weight. `threshold` is the least change that counts.
pub(super) fn add_totals(results: &mut Results, threshold: f64) {
    let Some(work) = &results.workload else { return };
    let cases = &results.cases;
    let mut groups = HashMap::<_, Vec<usize>>::new();
    for (at, case) in cases.iter().enumerate() {
        groups.entry(group_key(&case.op, &case.params)).or_default().push(at);
    }
    let rows = Vec::from_iter(work.rows.iter().filter_map(|row| {
        Some((
            row,
            groups.get(&group_key(&row.op, row.params.as_ref()?)).map_or(&[][..], Vec::as_slice),
        ))
    }));
    let several = |names: Vec<String>| if names.len() > 1 { names } else { vec![] };
    let phases = several(unique(rows.iter().filter_map(|(row, _)| row.phase.clone())));
    let ops = several(unique(rows.iter().map(|(row, _)| row.op.clone())));
    let scopes = (!rows.is_empty()).then_some((None, None)).into_iter();
    let scopes = scopes.chain(phases.into_iter().map(|it| (Some(it), None)));
    let mut totals = vec![];
    for (phase, op) in scopes.chain(ops.into_iter().map(|it| (None, Some(it)))) {
        let is_inside = |(row, _): &Matched| row.counts_in(phase.as_deref(), op.as_deref());
        let rows = Vec::from_iter(rows.iter().copied().filter(is_inside));
        let names =
            unique(rows.iter().flat_map(|(_, group)| *group).map(|&at| cases[at].function()));
        for contender in names.into_iter().map(Some).chain([None]) {
            let total = Entrant { cases, contender }.total(&rows, threshold);
            totals.push(Total { phase: phase.clone(), op: op.clone(), ..total });
        }
    }
    let weights = weights(cases, &rows, &totals);
    results.cases.iter_mut().zip(weights).for_each(|(case, weight)| case.weight = weight);
    results.totals = totals;
}

fn weights(cases: &[Record], rows: &[Matched], totals: &[Total]) -> Vec<Option<Weight>> {
    let mut weights = vec![None; cases.len()];
    for (row, group) in rows {
        for &at in *group {
            let new = Weight { calls: 0.0, share: None, share_of_best: None };
            weights[at].get_or_insert(new).calls += row.calls;
        }
        for total in totals.iter().filter(|total| total.is_whole()) {
            let entrant = Entrant { cases, contender: total.contender.as_deref() };
            let (Some([all, ..]), Some((at, [ns, ..]))) = (total.time_ns, entrant.fastest(group))
            else {
                continue;
            };
            let Some(weight) = &mut weights[at] else { continue };
            let share = if total.contender.is_some() {
                &mut weight.share
            } else {
                &mut weight.share_of_best
            };
            *share.get_or_insert(0.0) += row.calls * ns / all;
        }
    }
    weights
}

/// One function, or with `None` the fastest at each shape.
struct Entrant<'a> {
    cases: &'a [Record],
    contender: Option<&'a str>,
}

impl Entrant<'_> {
    /// The errors of one run may all lean one way, so the ends of the intervals are added too.
    fn total(&self, rows: &[Matched], threshold: f64) -> Total {
        let times =
            rows.iter().filter_map(|(row, group)| Some((row.calls, self.fastest(group)?.1)));
        let times = Vec::from_iter(times);
        let lacks = rows.len() - times.len();
        let sum = |end: usize| times.iter().map(|(calls, ns)| calls * ns[end]).sum();
        Total {
            phase: None,
            op: None,
            contender: self.contender.map(str::to_owned),
            time_ns: (lacks == 0).then(|| [0, 1, 2].map(sum)),
            lacks,
            change: self.change(rows, threshold),
        }
    }

    /// Only compared cases count here, which leaves out peers. Every row must have one.
    fn change(&self, rows: &[Matched], threshold: f64) -> Option<Comparison> {
        let (mut now, mut before) = (0.0, [0.0; 3]);
        for (row, group) in rows {
            let compared =
                self.timed(group).filter_map(|(at, [ns, ..])| Some((ns, self.cases[at].change?)));
            let compared = Vec::from_iter(compared);
            now += row.calls * compared.iter().map(|(ns, _)| *ns).reduce(f64::min)?;
            for (end, before) in before.iter_mut().enumerate() {
                let earlier = compared.iter().map(|(ns, it)| ns / [it.ratio, it.low, it.high][end]);
                *before += row.calls * earlier.reduce(f64::min)?;
            }
        }
        let [estimate, low, high] = before.map(|before| (now / before).ln());
        let is_finite = [estimate, low, high].iter().all(|it| it.is_finite());
        is_finite.then(|| Interval { estimate, low, high }.comparison(threshold))
    }

    fn fastest(&self, group: &[usize]) -> Option<(usize, [f64; 3])> {
        self.timed(group).min_by(|(_, a), (_, b)| a[0].total_cmp(&b[0]))
    }

    /// The time of a call, and its interval. Many calls take their mean, so that counts where it is known.
    fn timed(&self, group: &[usize]) -> impl Iterator<Item = (usize, [f64; 3])> {
        group.iter().filter_map(|&at| {
            let case = &self.cases[at];
            let counts = self.contender.is_none_or(|name| name == case.function())
                && (case.status == Status::Ok && !case.impossible)
                && case.rank() != Some(Rank::Dropped);
            let time = case.time_ns.filter(|time| counts && time.median > 0.0)?;
            let scale = case.mean_call_ns.map_or(1.0, |mean| mean / time.median);
            Some((at, [time.median, time.low, time.high].map(|ns| ns * scale)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::examples::{group, run};
    use crate::results::{ModelWork, Verdict};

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

        results.cases[3].change = None;
        add_totals(&mut results, 0.02);
        assert_eq!(results.totals[1].change, None);
    }
}
