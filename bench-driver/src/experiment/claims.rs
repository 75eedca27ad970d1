//! The experiments within one build: whether a difference between rivals holds when the code lies elsewhere,
//! and the ratio of two cases that were not sampled in turn.

use std::slice;

use opbench_runtime::measure::{CodePlacement, Comparison};
use opbench_runtime::plan::Options;
use opbench_runtime::protocol::Note;

use super::design::{Experiment, Pair};
use super::dossier::Dossier;
use super::rig::{Rig, has_code_to_move, method_for};
use super::stopping::StopRule;
use super::study::{Study, Tested};
use crate::base::{Result, ensure, unique};
use crate::program::CYCLE;

/// The share of `--max-time` that a case gets in one launch.
const SHARE: f64 = 0.04;
/// The time for an experiment, as a multiple of `--max-time`. A verdict in doubt gets as much again.
const BUDGETS: f64 = 4.0;
/// The first three launches make three calls each. They must fit `--max-time`.
const CALLS_FOR_A_LOOK: f64 = 9.0;
/// A case gets a note if its ratio as linked differs by this factor from that across placements.
const NOTABLE_SHIFT: f64 = 1.05;

/// Tests each comparison that the group's records would show. A fault changes which those are.
pub(crate) fn test_claims(study: &mut Study, rig: &mut Rig) {
    loop {
        let versus = study.baseline().into_iter().flat_map(|baseline| {
            study
                .positions(Dossier::is_sound)
                .into_iter()
                .filter(move |&at| at != baseline)
                .map(move |at| [at, baseline])
        });
        let untested = Vec::from_iter(
            versus.chain(study.leaders()).filter(|&pair| study.test_of(pair).is_none()),
        );
        let known = study.tested.len();
        let mut claims = Vec::new();
        for pair in untested {
            let as_linked = study.as_linked(pair);
            let can_move = has_code_to_move(&pair.map(|at| &study.dossiers[at]));
            if as_linked.is_some_and(|it| !(it.may_be_placement() && can_move)) {
                continue;
            }
            match check_testable(study, pair, as_linked.is_some(), rig) {
                Ok(()) if as_linked.is_some() => claims.push(pair),
                Ok(()) => test(&[pair], study, rig),
                Err(why) => drop(study.tested.insert(pair, untestable(as_linked, why.to_string()))),
            }
        }
        test(&claims, study, rig);
        if study.tested.len() == known {
            return;
        }
    }
}

fn check_testable(study: &Study, pair: [usize; 2], is_paired: bool, rig: &Rig) -> Result<()> {
    ensure!(rig.has_workers, "--in-process starts no other process");
    for case in pair.map(|at| &study.dossiers[at]).into_iter().filter(|_| is_paired) {
        ensure!(!case.leaves_a_thread(), "a thread is left running");
        let fits = case
            .series()
            .is_some_and(|it| CALLS_FOR_A_LOOK * it.time().median <= study.options.budget().ns);
        ensure!(fits, "that takes a --max-time of {CALLS_FOR_A_LOOK} calls");
    }
    Ok(())
}

fn untestable(as_linked: Option<Comparison>, why: String) -> Tested {
    let comparison =
        as_linked.map(|it| Comparison { placement: Some(CodePlacement::AsLinked), ..it });
    Tested {
        comparison,
        note: Some(if comparison.is_some() { Note::AsLinked(why) } else { Note::NotCompared(why) }),
    }
}

fn test(pairs: &[[usize; 2]], study: &mut Study, rig: &mut Rig) {
    let involved = unique(pairs.iter().flatten().copied());
    let cases = Vec::from_iter(involved.iter().map(|&at| &study.dossiers[at]));
    let arm_of = |at| involved.iter().position(|&it| it == at).expect("it is involved");
    let asked =
        pairs.iter().map(|&pair| Pair { arms: pair.map(arm_of), as_linked: study.as_linked(pair) });
    let experiment = experiment(&cases, asked.collect(), &study.options);
    let evidence = rig.conduct(&experiment, slice::from_mut(study));
    for ((&pair, Pair { as_linked, .. }), outcome) in
        pairs.iter().zip(experiment.pairs).zip(&evidence.comparisons)
    {
        let tested = match outcome {
            Err(mishap) => untestable(as_linked, mishap.reason().to_owned()),
            &Ok(comparison) => {
                let has_shifted = |linked: &Comparison| {
                    !(linked.low..=linked.high).contains(&comparison.ratio)
                        && (linked.ratio / comparison.ratio).ln().abs() > NOTABLE_SHIFT.ln()
                };
                let unmoved = evidence.as_linked_note(comparison);
                Tested {
                    comparison: Some(comparison),
                    note: unmoved.or(as_linked.filter(has_shifted).map(|_| Note::PlacementMatters)),
                }
            }
        };
        study.tested.insert(pair, tested);
    }
}

/// One contender's time in the first study over its time in the second.
pub(crate) fn compare_across(
    studies: &mut [Study; 2],
    contender: &str,
    options: &Options,
    rig: &mut Rig,
) -> Option<Comparison> {
    let [ours, theirs] = studies.each_ref().map(|study| {
        study.dossiers.iter().find(|it| it.is_sound() && it.seen().case.contender == contender)
    });
    let mut experiment =
        experiment(&[ours?, theirs?], vec![Pair { arms: [0, 1], as_linked: None }], options);
    // A hunt has many suspects, and some of them take long to build.
    experiment.until = StopRule { fewest_launches: CYCLE, grace_ns: 0.0, ..experiment.until };
    rig.conduct(&experiment, studies).comparisons.remove(0).ok()
}

fn experiment(cases: &[&Dossier], pairs: Vec<Pair>, options: &Options) -> Experiment {
    let ns = BUDGETS * options.budget().ns;
    Experiment {
        arms: cases.iter().map(|it| it.arm.clone()).collect(),
        pairs,
        method: method_for(cases, SHARE, options),
        until: StopRule {
            fewest_launches: 2 * CYCLE,
            ns,
            grace_ns: ns,
            threshold: options.threshold,
        },
    }
}
