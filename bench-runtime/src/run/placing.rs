//! Seeing whether the verdicts within a group hold when the code lies elsewhere.
//!
//! One brief look at each other place in a cache line confirms most. Only a verdict that it does not
//! confirm is measured anew, across many placements.

use indexmap::IndexSet;

use super::restarts::{Restarts, Side, mark_as_linked, time_to_meet_spikes};
use crate::base::{Attempt, Context, ensure};
use crate::ipc::{Reply, Request, start_worker};
use crate::measure::{Cycles, Estimate, wall_clock};
use crate::plan::{Case, Options};
use crate::program::{CYCLE, Placements};
use crate::results::{CodePlacement, Comparison, Leftover, Record, Verdict, Versus};

/// The share of `--max-time` that a case gets in one placement.
const SHARE: f64 = 0.04;
/// The time for measuring doubtful verdicts anew, as a multiple of `--max-time`.
const BUDGETS: f64 = 4.0;
/// That is of use only if the first looks would fit this many times into it.
const FEWEST_REPEATS: f64 = 4.0;
/// Two functions of one program keep their distance in every placement, and that can favour one. So their
/// ratio is uncertain by this share of what placement does to it.
const ALLOWANCE: f64 = 0.3;
/// A look makes three calls in each of three placements. They must fit `--max-time`.
const CALLS_FOR_A_LOOK: f64 = 9.0;
/// A placement bears a verdict out if it shows this share of the largest difference among them.
const LEAST_SHARE: f64 = 0.2;
/// A ratio stays if the other placements move its logarithm by less than this share.
const MOST_SHIFT: f64 = 0.33;
/// A case gets a note if its ratio as linked differs by this factor from that across placements.
const NOTABLE_SHIFT: f64 = 1.05;

const UNMOVABLE: &str = "this program cannot be moved";

/// Picks one of a record's two comparisons within its group.
type Field = fn(&mut Record) -> &mut Option<Versus>;
const FIELDS: [Field; 2] = [|record| &mut record.versus, |record| &mut record.lead];

/// A difference that placement could explain.
struct Claim {
    /// The positions of the two records.
    pair: [usize; 2],
    field: Field,
    comparison: Comparison,
}

pub(super) struct Placing<'a> {
    pub(super) program: &'a Placements,
    pub(super) group: &'a [Case],
    pub(super) options: &'a Options,
    /// False under `--in-process`.
    pub(super) has_workers: bool,
}

impl Placing<'_> {
    /// Gives a speed-up to the cases that were timed apart from their baseline.
    pub(super) fn compare_those_apart(&self, records: &mut [Record]) {
        let [baseline, rivals @ ..] = records else { return };
        let has_time =
            |it: &Record| it.time_ns.is_some() && !it.impossible && self.case_of(it).is_some();
        if !baseline.baseline || !has_time(baseline) || !self.has_workers {
            return;
        }
        for rival in rivals.iter_mut().filter(|it| it.versus.is_none() && has_time(it)) {
            let known = [&*rival, &*baseline];
            let [ours, theirs] =
                known.map(|it| Side { program: self.program, id: &it.id, name: &it.contender });
            match Restarts::new(ours, theirs, &known, self.options).compare(rival.device == "cpu") {
                Ok((mut comparison, failure)) => {
                    rival
                        .notes
                        .extend(failure.and_then(|it| mark_as_linked(&mut comparison, &it.reason)));
                    rival.versus = Some(Versus { id: baseline.id.clone(), comparison });
                }
                Err(failure) => rival.note(format!("not compared: {}", failure.reason)),
            }
        }
    }

    pub(super) fn test_claims(&self, records: &mut [Record]) {
        let mut claims = claims_in(records);
        let mut notes = Vec::new();
        let mut give_up = |claim: &mut Claim, why: &str| {
            notes.extend(mark_as_linked(&mut claim.comparison, why).map(|it| (claim.pair[0], it)));
        };
        let mut testable = Vec::new();
        for claim in &mut claims {
            match self.can_test(claim, records) {
                Ok(()) => testable.push(claim),
                Err(failure) => give_up(claim, &failure.reason),
            }
        }
        if let Err(failure) = self.test(&mut testable, records) {
            testable.iter_mut().for_each(|claim| give_up(claim, &failure.reason));
        }
        for Claim { pair: [at, _], field, comparison } in claims {
            let Some(versus) = field(&mut records[at]) else { continue };
            let linked = std::mem::replace(&mut versus.comparison, comparison);
            let lie_apart = !(linked.low..=linked.high).contains(&comparison.ratio);
            if lie_apart && (linked.ratio / comparison.ratio).ln().abs() > NOTABLE_SHIFT.ln() {
                let note = "where the code lies changes these times; the speed-up is the mean over placements, and the time is as linked";
                notes.push((at, note.to_owned()));
            }
        }
        notes.into_iter().for_each(|(at, note)| records[at].note(note));
    }

    fn case_of(&self, record: &Record) -> Option<&Case> {
        self.group.iter().find(|case| case.id == record.id)
    }

    fn can_test(&self, claim: &Claim, records: &[Record]) -> Attempt<()> {
        ensure!(self.has_workers, "--in-process starts no other process");
        for record in claim.pair.map(|at| &records[at]) {
            ensure!(self.case_of(record).is_some(), "a peer's code cannot be moved");
            ensure!(!record.leaves.contains(&Leftover::Thread), "a thread is left running");
            let call_ns = record.time_ns.map_or(0.0, |time| time.median);
            let fits = CALLS_FOR_A_LOOK * call_ns <= self.options.budget().ns;
            ensure!(fits, "that takes a --max-time of {CALLS_FOR_A_LOOK} calls");
        }
        Ok(())
    }

    fn test(&self, claims: &mut [&mut Claim], records: &[Record]) -> Attempt<()> {
        if claims.is_empty() {
            return Ok(());
        }
        // The copies are written first, so that only the looks are timed.
        (1..CYCLE).try_for_each(|it| self.program.path(it).map(drop)).context(UNMOVABLE)?;
        let (start, total_ns) = (wall_clock(), BUDGETS * self.options.budget().ns);
        let looks = (1..CYCLE).map(|placement| self.estimate(claims, records, placement));
        let looks = looks.collect::<Attempt<Vec<_>>>()?;
        let has_time = (wall_clock() - start) * FEWEST_REPEATS < total_ns;
        let mut doubtful = Vec::new();
        for (index, claim) in claims.iter_mut().enumerate() {
            let is_of_means = claim.comparison.median_ratio.is_some();
            let of = |it: Estimate| if is_of_means { it.mean } else { it.brisk };
            let elsewhere = Vec::from_iter(looks.iter().map(|look| of(look[index])));
            match confirmed(claim.comparison, &elsewhere, self.options.threshold) {
                Some(comparison) => claim.comparison = comparison,
                None if has_time => doubtful.push(&mut **claim),
                None => claim.comparison = unconfirmed(claim.comparison, &elsewhere),
            }
        }
        if !doubtful.is_empty() {
            let mut estimate = |placement| self.estimate(&doubtful, records, placement);
            let has_spikes = doubtful.iter().any(|claim| claim.comparison.median_ratio.is_some());
            let deadline = wall_clock() + total_ns;
            let cycles = Cycles {
                deadline,
                grace_ns: total_ns,
                allowance: ALLOWANCE,
                threshold: self.options.threshold,
                has_spikes,
            };
            let comparisons = cycles.until_clear(Vec::new(), &mut estimate)?;
            for (claim, comparison) in doubtful.iter_mut().zip(comparisons) {
                claim.comparison =
                    Comparison { placement: Some(CodePlacement::Varied), ..comparison };
            }
        }
        Ok(())
    }

    /// One estimate for each claim, from one worker whose code lies in this placement.
    fn estimate(
        &self,
        claims: &[&mut Claim],
        records: &[Record],
        placement: usize,
    ) -> Attempt<Vec<Estimate>> {
        let involved = IndexSet::<_>::from_iter(claims.iter().flat_map(|claim| claim.pair));
        let cases = involved.iter().filter_map(|&at| self.case_of(&records[at])).map(Case::to_ref);
        let index = |at| involved.get_index_of(&at).expect("it is involved");
        let for_spikes = time_to_meet_spikes(involved.iter().map(|&at| &records[at]), self.options);
        let request = Request::Estimate {
            cases: cases.collect(),
            pairs: claims.iter().map(|claim| claim.pair.map(index)).collect(),
            ns: for_spikes.max(SHARE * self.options.budget().ns),
        };
        let program = self.program.path(placement).context(UNMOVABLE)?;
        match start_worker(program, self.options)?.ask(&request)? {
            Reply::Estimates { ratios } => Ok(ratios),
            other => Err(other.into_failure()),
        }
    }
}

fn claims_in(records: &mut [Record]) -> Vec<Claim> {
    let mut claims = Vec::new();
    for (at, field) in (0..records.len()).flat_map(|at| FIELDS.map(|field| (at, field))) {
        let Some(Versus { id, comparison }) = field(&mut records[at]).clone() else { continue };
        let is_open = comparison.may_be_placement() && comparison.placement.is_none();
        let other = records.iter().position(|it| it.id == id && it.device == "cpu" && is_open);
        claims.extend(other.map(|other| Claim { pair: [at, other], field, comparison }));
    }
    claims
}

/// The verdict as linked, if the logarithms of the ratio in the other placements bear it out.
fn confirmed(linked: Comparison, elsewhere: &[f64], threshold: f64) -> Option<Comparison> {
    let (here, mean) = (linked.ratio.ln(), mean_of(linked, elsewhere));
    let largest = elsewhere.iter().fold(here.abs(), |largest, it| largest.max(it.abs()));
    let least = threshold.ln_1p().max(LEAST_SHARE * largest);
    let agree = elsewhere.iter().chain([&here]).all(|it| it * here.signum() > least);
    // The ratio as linked is the more precise, so it stays if it is near.
    agree.then(|| match (mean - here).abs() < MOST_SHIFT * here.abs() {
        true => spanning(linked, linked.ratio, &[mean]),
        false => spanning(linked, mean.exp(), elsewhere),
    })
}

/// For a verdict that other placements do not bear out, with no time to measure it anew.
fn unconfirmed(linked: Comparison, elsewhere: &[f64]) -> Comparison {
    Comparison {
        verdict: Verdict::Unclear,
        ..spanning(linked, mean_of(linked, elsewhere).exp(), elsewhere)
    }
}

fn mean_of(linked: Comparison, elsewhere: &[f64]) -> f64 {
    (linked.ratio.ln() + elsewhere.iter().sum::<f64>()) / (1 + elsewhere.len()) as f64
}

/// The comparison with this ratio, and with an interval that also holds these logarithms.
fn spanning(linked: Comparison, ratio: f64, logarithms: &[f64]) -> Comparison {
    let low = logarithms.iter().fold(linked.low, |low, it| low.min(it.exp()));
    let high = logarithms.iter().fold(linked.high, |high, it| high.max(it.exp()));
    Comparison { ratio, low, high, placement: Some(CodePlacement::Varied), ..linked }
}

#[cfg(test)]
#[test]
fn a_verdict_stands_only_if_every_placement_bears_it_out() {
    let slower = Comparison::new(1.5, [1.49, 1.51], Verdict::Slower);
    let after = |ratios: [f64; 3]| confirmed(slower, &ratios.map(f64::ln), 0.01);
    assert!(
        after([1.4, 1.4, 1.5]).is_some_and(|it| it.ratio == 1.5 && (1.44..1.46).contains(&it.low))
    );
    assert!(
        after([1.1, 1.1, 1.1]).is_some_and(|it| it.ratio < 1.2 && it.low < 1.11 && it.high == 1.51)
    );
    assert_eq!([after([1.0, 1.0, 1.0]), after([1.5, 1.5, 0.67])], [None, None]);
}
