//! Following up rare slow calls, which a median of short samples hides.
//!
//! The machine causes slow samples too. So a subject that has had some is only a suspect. It then gets
//! rounds whose samples are long enough to hold its spikes, in turn with its rivals.

use super::pace::{Budget, LEAST_NS, Now, Sampled, State, Subject, turns};
use super::series::{NOTABLE_GAP, Series};
use super::stats::median;
use crate::base::Attempt;

/// A gap between the mean and the median of this size is suspect even after only one or two slow samples, or if the
/// rivals have it too. It is a logarithm.
const GLARING_GAP: f64 = 0.4;
/// A long sample is meant to hold this many spikes.
const SPIKES_IN_A_SAMPLE: f64 = 2.0;
/// The bounds of a long sample, and the time for all of them, as multiples of a subject's budget.
const SHORTEST_SAMPLE: f64 = 0.04;
const LONGEST_SAMPLE: f64 = 1.0;
const MOST_BUDGETS: f64 = 1.5;
/// The longest sample of a subject that is no suspect. It only shows how the machine's speed changes.
const RIVAL_SAMPLE: f64 = 0.1;
const FEWEST_ROUNDS: usize = 3;
const MOST_ROUNDS: usize = 12;

pub(super) fn follow_spikes(
    subjects: &mut [&mut dyn Subject],
    states: &mut [State],
    budget: Budget,
    now: Now,
) {
    let gaps =
        Vec::from_iter(states.iter().map(|it| Some(it.as_ref().ok()?.series.hidden_gap().abs())));
    let mut period_ns = 0.0_f64;
    for (at, it) in states.iter_mut().enumerate() {
        let Ok(Sampled { pace, series }) = it else { continue };
        let spikes = series.spikes().count;
        let is_repeated =
            spikes > 2 || (spikes > 0 && gaps[at].is_some_and(|gap| gap > GLARING_GAP));
        series.has_spikes = is_repeated && stands_out(&gaps, at);
        if series.has_spikes {
            period_ns = period_ns.max(pace.spent_ns / spikes as f64);
        }
    }
    let sample_ns = (SPIKES_IN_A_SAMPLE * period_ns)
        .clamp(SHORTEST_SAMPLE * budget.ns, LONGEST_SAMPLE * budget.ns);
    let (start, total_ns) = (now(), MOST_BUDGETS * budget.ns * subjects.len() as f64);
    for round in 0..MOST_ROUNDS {
        let is_spent = round >= FEWEST_ROUNDS && now() - start > total_ns;
        if is_spent || !states.iter().flatten().any(|it| it.series.has_spikes) {
            break;
        }
        long_round(subjects, states, round, [sample_ns, sample_ns.min(RIVAL_SAMPLE * budget.ns)]);
        // A sample that had to be cut short may hold no spike.
        if round > 0 || sample_ns >= SPIKES_IN_A_SAMPLE * period_ns {
            drop_unconfirmed(states);
        }
    }
}

/// The machine's speed may have changed since the medians were taken. The subjects that are no suspects show how.
fn drop_unconfirmed(states: &mut [State]) {
    let gap = |it: &Series| (it.long_mean() / it.least_median()).ln();
    let others = states.iter().flatten().filter(|it| !it.series.has_spikes);
    let gaps = Vec::from_iter(others.map(|it| gap(&it.series)));
    let (usual, least) =
        if gaps.is_empty() { (0.0, 2.0 * NOTABLE_GAP) } else { (median(&gaps), NOTABLE_GAP) };
    for Sampled { series, .. } in states.iter_mut().flatten() {
        series.has_spikes &= gap(series).abs() > least && (gap(series) - usual).abs() > least;
    }
}

/// Whether one subject's gap is more than what the machine does to all.
fn stands_out(gaps: &[Option<f64>], at: usize) -> bool {
    let Some(ours) = gaps[at] else { return false };
    let others = gaps.iter().enumerate().filter_map(|(other, gap)| gap.filter(|_| other != at));
    let usual = others.min_by(f64::total_cmp).unwrap_or(NOTABLE_GAP);
    ours > GLARING_GAP || (ours > NOTABLE_GAP && ours - usual > NOTABLE_GAP)
}

fn long_round(
    subjects: &mut [&mut dyn Subject],
    states: &mut [State],
    round: usize,
    [suspect_ns, rival_ns]: [f64; 2],
) {
    for at in turns(round, subjects.len()) {
        let Ok(Sampled { series, .. }) = &mut states[at] else { continue };
        let sample_ns = if series.has_spikes { suspect_ns } else { rival_ns };
        let calls = (sample_ns / series.wall_ns_for_a_call()).round() as u64;
        // A call that outlasts the sample would cost too much, so its median stands in for it.
        let call_ns =
            if calls == 0 { Ok(median(&series.samples)) } else { long_sample(subjects[at], calls) };
        match call_ns {
            Ok(call_ns) => series.long_rounds.push(call_ns),
            Err(failure) => states[at] = Err(failure),
        }
    }
}

fn long_sample(subject: &mut dyn Subject, calls: u64) -> Attempt<f64> {
    let (lost_before, ns) = (subject.lost(), subject.sample(0, calls)?);
    let lost_ns = (subject.lost() - lost_before).in_timed_calls;
    Ok(((ns - lost_ns) / calls as f64).max(LEAST_NS))
}
