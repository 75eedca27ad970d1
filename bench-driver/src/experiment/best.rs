//! The best build so far, for `--against last`. Its program is timed in turn with this one, since stored times
//! differ more by the machine's load than attempts do.

use std::collections::HashMap;
use std::slice;

use opbench_runtime::measure::{Comparison, Verdict};
use opbench_runtime::plan::CaseKey;

use super::design::{Arm, BuildId, Experiment, Pair};
use super::rig::{Rig, method_for};
use super::stopping::StopRule;
use super::study::Study;
use crate::program::CYCLE;
use crate::results::Best;

/// The share of `--max-time` that a build gets in one launch, and the multiple of it for the experiment.
const SHARE: f64 = 0.04;
const BUDGETS: f64 = 1.5;

pub(crate) struct BestBuilds {
    /// By how many builds ago they ran.
    pub(crate) builds: HashMap<u64, BuildId>,
    /// By the key of a function: how many builds ago its best ran, and its contender there.
    pub(crate) cases: HashMap<CaseKey, (u64, String)>,
    pub(crate) threshold: f64,
}

/// The study has been compared with the last build.
pub(crate) fn find_best(study: &mut Study, known: &BestBuilds, rig: &mut Rig) {
    for at in study.timed_functions() {
        let Some(change) = &study.dossiers[at].change else { continue };
        let Some((to_last, [ours, last])) = change.time.zip(change.arms.clone()) else { continue };
        let this = Best {
            builds_ago: 0,
            contender: study.dossiers[at].seen().case.contender.clone(),
            ratio: None,
        };
        // A build that gives another answer is no rival.
        let is_same_op = change.output.as_ref().is_none_or(|it| it.mismatch.is_none());
        let mut leader = (to_last, 1, last.case.id.contender.clone());
        let key = study.label().applied_to(&ours.case.id).of_function();
        if let Some((ago @ 2.., contender)) = known.cases.get(&key).filter(|_| is_same_op)
            && let Some(&build) = known.builds.get(ago)
            && let Some(to_best) = time([&ours, &ours.in_build(build, &ours.case.id.of_rival(contender))], at, known, study, rig)
            // The last build takes the place of the best only if it is clearly quicker.
            && to_last.low < to_best.high * (1.0 + known.threshold)
        {
            leader = (to_best, *ago, contender.clone());
        }
        let (Comparison { verdict, ratio, .. }, builds_ago, contender) = leader;
        let was_best = known.cases.get(&key).is_some_and(|(ago, _)| *ago == 0);
        let best = match verdict {
            _ if !is_same_op => this,
            Verdict::Slower => Best { builds_ago, contender, ratio: Some(ratio) },
            Verdict::Same | Verdict::Unclear if !was_best => {
                Best { builds_ago, contender, ratio: None }
            }
            _ => this,
        };
        study.dossiers[at].change.iter_mut().for_each(|it| it.best = Some(best.clone()));
    }
}

/// `None` if the other build lacks the case, or has other inputs for it.
fn time(
    arms: [&Arm; 2],
    at: usize,
    known: &BestBuilds,
    study: &mut Study,
    rig: &mut Rig,
) -> Option<Comparison> {
    let ns = BUDGETS * study.options.budget().ns;
    let experiment = Experiment {
        arms: arms.map(Arm::clone).into(),
        pairs: vec![Pair { arms: [0, 1], as_linked: None }],
        method: method_for(&[&study.dossiers[at]], SHARE, &study.options),
        until: StopRule { fewest_launches: CYCLE, ns, grace_ns: 0.0, threshold: known.threshold },
    };
    rig.conduct(&experiment, slice::from_mut(study)).comparisons.remove(0).ok()
}
