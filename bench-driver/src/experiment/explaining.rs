//! Saying why: the width of each case's hot code, the cause of a regression, and all that `--explain` shows.
//!
//! This comes after every time has been taken, and runs in processes of its own.

use std::collections::HashMap;

use opbench_runtime::measure::{CodePlacement, Comparison, Launches, Verdict};

use super::design::Arm;
use super::rig::Rig;
use super::study::Study;
use super::waits::try_changes;
use crate::analysis::{
    Contrast, Sampled, Wording, harmful_changes, hot_width, launch_differences, overview,
};
use crate::base::sort_by;
use crate::results::{Differences, Explanation};

/// How long a case is sampled, as multiples of `--max-time`.
const FOR_WIDTH: f64 = 0.03;
const FOR_CAUSE: f64 = 0.4;
const FOR_EXPLANATION: f64 = 3.0;
const SMALL_CHANGE: f64 = 1.25;
/// However short `--max-time` is, a cause rests on some hundred samples.
const LEAST_NS_FOR_CAUSE: f64 = 30e6;

/// For every timed run.
pub(crate) fn find_causes(study: &mut Study, rig: &mut Rig) {
    for at in study.positions(|it| it.series().is_some()) {
        let dossier = &mut study.dossiers[at];
        let glance = dossier.seen().glance.clone();
        dossier.width =
            glance.and_then(|it| hot_width(&rig.launcher.read(dossier.arm.setting.build, it)));
        let Some((change, arms)) = change_of(study, at) else { continue };
        if change.placement == Some(CodePlacement::SameCode) {
            continue;
        }
        let (budget_ns, width) = (study.options.budget().ns, study.dossiers[at].width);
        let (mut cause, mut theirs) = (None, None);
        if change.verdict == Verdict::Slower {
            // A small change needs more samples to stand out.
            let factor = if change.ratio < SMALL_CHANGE { 2.5 } else { 1.0 };
            let ns = factor * (FOR_CAUSE * budget_ns).max(LEAST_NS_FOR_CAUSE);
            theirs = rig.profile(&arms[1], ns, true, study).ok();
            let ours = theirs.as_ref().and_then(|_| rig.profile(&arms[0], ns, true, study).ok());
            cause = ours.as_ref().zip(theirs.as_ref()).and_then(|(ours, theirs)| {
                match launches([ours, theirs]) {
                    Some(sides) => harmful_changes(sides),
                    None => contrast(
                        [ours, theirs],
                        study.expected_ns(at),
                        change.ratio,
                        Wording::Change,
                    )
                    .likeliest_cause(),
                }
            });
        } else if width.is_some() {
            theirs = rig.profile(&arms[1], FOR_WIDTH * budget_ns, false, study).ok();
        }
        let compared = study.dossiers[at].change.as_mut().expect("it has been compared");
        compared.their_width = theirs.as_ref().and_then(hot_width);
        compared.likeliest_cause = cause;
    }
}

/// A case's change against another build's program, and the two arms of that.
fn change_of(study: &Study, at: usize) -> Option<(Comparison, [Arm; 2])> {
    let change = study.dossiers[at].change.as_ref()?;
    change.time.zip(change.arms.clone())
}

/// What two cases on a GPU launch.
fn launches([ours, theirs]: [&Sampled; 2]) -> Option<[&[Launches]; 2]> {
    Some([ours.launches.as_deref()?, theirs.launches.as_deref()?])
}

/// `ratio` is our time over theirs.
fn contrast(
    [ours, theirs]: [&Sampled; 2],
    our_ns: f64,
    ratio: f64,
    wording: Wording,
) -> Contrast<'_> {
    Contrast::new([(ours, our_ns), (theirs, our_ns / ratio)], wording)
}

/// For `--explain`.
pub(crate) fn explain(study: &mut Study, rig: &mut Rig) {
    let ns = (FOR_EXPLANATION * study.options.budget().ns).max(2.0 * LEAST_NS_FOR_CAUSE);
    let mut profiles = HashMap::new();
    for at in study.timed_functions() {
        let arm = study.dossiers[at].arm.clone();
        let sampled = rig.profile(&arm, ns, true, study);
        let mut explanation = sampled.as_ref().map_or_else(
            |why| Explanation {
                remarks: vec![format!("it was not sampled: {}", why.reason)],
                ..Explanation::default()
            },
            overview,
        );
        if let Some(((change, [_, rival]), ours)) = change_of(study, at).zip(sampled.as_ref().ok())
        {
            match rig.profile(&rival, ns, true, study) {
                Ok(theirs) => explanation.differences.push(differences(
                    [ours, &theirs],
                    study.expected_ns(at),
                    change,
                    None,
                )),
                Err(why) => explanation
                    .remarks
                    .push(format!("the other build was not sampled: {}", why.reason)),
            }
        }
        try_changes(at, study, rig, &mut explanation);
        study.dossiers[at].explanation = Some(explanation);
        profiles.extend(sampled.map(|it| (at, it)));
    }
    let mut fastest = study.timed_functions();
    fastest.retain(|at| profiles.contains_key(at));
    sort_by(&mut fastest, |&a, &b| study.expected_ns(a).total_cmp(&study.expected_ns(b)));
    if let [first, second, ..] = fastest[..]
        && let Some(comparison) = study.comparison([second, first])
    {
        let rival = Some(study.dossiers[first].seen().case.contender.clone());
        let found = differences(
            [&profiles[&second], &profiles[&first]],
            study.expected_ns(second),
            comparison,
            rival,
        );
        study.dossiers[second]
            .explanation
            .iter_mut()
            .for_each(|it| it.differences.push(found.clone()));
    }
}

/// With no difference in time, none in the code can be called its cause.
fn differences(
    profiles: [&Sampled; 2],
    our_ns: f64,
    comparison: Comparison,
    rival: Option<String>,
) -> Differences {
    if let Some(sides) = launches(profiles) {
        return Differences { rival, lines: launch_differences(sides) };
    }
    let wording = if rival.is_some() { Wording::Rival } else { Wording::Change };
    let contrast = contrast(profiles, our_ns, comparison.ratio, wording);
    let mut lines = match comparison.differs() {
        true => contrast.lines(),
        false => vec![format!("the verdict on the two times is `{}`", comparison.verdict)],
    };
    if wording == Wording::Change {
        lines.extend(contrast.changed_functions());
    }
    Differences { rival, lines }
}
