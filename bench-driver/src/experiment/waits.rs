//! What a case waits for: one thing is changed, and the case is timed in turn with and without that.

use std::slice;

use opbench_runtime::__private::Weakness;
use opbench_runtime::measure::Verdict;
use opbench_runtime::plan::{Cache, Feed, TrialSide, Tweak, TweakKind};

use super::design::{Experiment, Method, Pair, Renewal};
use super::dossier::Dossier;
use super::launcher::Mishap;
use super::rig::{Rig, method_for};
use super::stopping::StopRule;
use super::study::Study;
use crate::base::{Cause, sort_by};
use crate::program::CYCLE;
use crate::results::{Explanation, Wait};

/// The share of `--max-time` that each side gets in one launch, and the multiple of it for a whole experiment.
const SHARE: f64 = 0.05;
const BUDGETS: f64 = 2.0;
/// Two copies of an argument differ by a few percent from where their pages lie.
const LEAST_THRESHOLD: f64 = 0.05;
/// The draws of fresh values take this much together, which is more than a branch predictor holds.
const FRESH_BYTES: u64 = 2 << 20;
const MOST_DRAWS: u64 = 1024;

pub(super) fn try_changes(
    at: usize,
    study: &mut Study,
    rig: &mut Rig,
    explanation: &mut Explanation,
) {
    for (with, feeds) in changes(&study.dossiers[at]) {
        let (dossier, options) = (&study.dossiers[at], &study.options);
        let experiment = Experiment {
            arms: feeds.iter().map(|feed| dossier.arm.fed(feed)).collect(),
            pairs: vec![Pair { arms: [0, 1], as_linked: None }],
            // Both sides run the same code, so it need not move.
            method: Method {
                renewal: Renewal::Restarting,
                ..method_for(&[dossier], SHARE, options)
            },
            until: StopRule {
                fewest_launches: 2 * CYCLE,
                ns: BUDGETS * options.budget().ns,
                grace_ns: BUDGETS * options.budget().ns,
                threshold: options.threshold.max(LEAST_THRESHOLD),
            },
        };
        match rig.conduct(&experiment, slice::from_mut(study)).comparisons.remove(0) {
            Ok(change) if matches!(change.verdict, Verdict::Faster | Verdict::Slower) => {
                explanation.waits.push(Wait { with, change })
            }
            Ok(_) => explanation.tried.push(with),
            Err(Mishap::Stopped(stops)) if stops[0].1.cause == Cause::Skip => {}
            Err(mishap) => {
                explanation.remarks.push(format!("with {with}, it failed: {}", mishap.reason()))
            }
        }
    }
    sort_by(&mut explanation.waits, |a, b| b.change.ratio.total_cmp(&a.change.ratio));
}

/// Each change in words, with the feed that has it and the feed of its control.
fn changes(dossier: &Dossier) -> Vec<(String, [Feed; 2])> {
    let seen = dossier.seen();
    // In a model the weights are cold already, and what is asked is how much that costs.
    let usual = Feed { model: None, ..dossier.arm.case.feed.clone() };
    let tweaked = |argument: &String, kind, words: &str| {
        let tweak = |is_control| Some(Tweak { argument: argument.clone(), kind, is_control });
        (
            format!("`{argument}` {words}"),
            [false, true].map(|it| Feed { tweak: tweak(it), ..usual.clone() }),
        )
    };
    let tensors = || {
        seen.case
            .inputs
            .iter()
            .chain(&seen.case.outputs)
            .filter(|(_, it)| it.bytes > 0)
            .map(|(name, _)| name)
    };
    let mut all = Vec::new();
    if dossier.arm.setting.cache == Cache::Hot {
        all.extend(tensors().map(|it| tweaked(it, TweakKind::Cold, "cold")));
    }
    if seen.fragile.iter().all(|it| it.cause != Weakness::Alignment) {
        all.extend(tensors().map(|it| tweaked(it, TweakKind::Misaligned, "misaligned")));
    }
    all.extend(seen.case.inputs.keys().map(|it| tweaked(it, TweakKind::Subnormal, "subnormal")));
    if let bytes @ 1.. = seen.case.inputs.values().map(|it| it.bytes).sum::<u64>() {
        let count = FRESH_BYTES.div_ceil(bytes).clamp(2, MOST_DRAWS) as usize;
        let draws = seen.case.inputs.keys().map(|name| (name.clone(), count)).collect();
        let fresh = Feed { draws, ..usual.clone() };
        let sides = [TrialSide::FreshValues, TrialSide::EqualCopies];
        all.push((
            "fresh values".to_owned(),
            sides.map(|side| Feed { trial: Some(side), ..fresh.clone() }),
        ));
    }
    all
}
