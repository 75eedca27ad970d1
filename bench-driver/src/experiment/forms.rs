//! Setting a group's forms against each other: other builds of the working tree, and lower tiers of vector
//! instructions. Each form has been examined by itself.

use opbench_runtime::measure::Tier;
use opbench_runtime::plan::Involvement;
use opbench_runtime::protocol::{AnswerChange, Note, OutputChange};

use super::design::{Arm, Experiment, OURS, Pair, Setting};
use super::rig::{Rig, method_for};
use super::stopping::StopRule;
use super::study::Study;
use crate::analysis::{Sampled, hot_width};
use crate::base::{Cause, unique};
use crate::program::CYCLE;
use crate::results::Versus;

/// The share of `--max-time` that a form gets in one launch, and the multiple of it that it gets in all.
const SHARE: f64 = 0.04;
const BUDGETS: f64 = 1.5;
const SAMPLED_NS: f64 = 40e6;
const NOTABLE_LIBRARY_SHARE: f64 = 0.25;

/// A case that nothing in its own form has checked must give the answer that it gives in the plain one.
pub(crate) fn check_against_plain_form(study: &mut Study, rig: &mut Rig) {
    if (study.form.build, study.form.tier) == (OURS, Tier::Native) {
        return;
    }
    for at in study.positions(|it| it.is_alive() && !it.seen().case.peer) {
        let dossier = &mut study.dossiers[at];
        let is_judged_by_a_rival =
            dossier.seen().error.as_ref().is_some_and(|it| it.against.is_some());
        let has_baseline = study.cases.first().is_some_and(|it| it.part == Involvement::Selected);
        // A baseline that is not selected may be as wrong in this form as its rival.
        if dossier.seen().is_checked && (!is_judged_by_a_rival || has_baseline) {
            continue;
        }
        let plain = Arm {
            setting: Setting { build: OURS, tier: Tier::Native, ..dossier.arm.setting },
            ..dossier.arm.clone()
        };
        match rig.compare_answers(dossier, &plain) {
            Ok(AnswerChange::Compared(OutputChange { mismatch: Some(why), .. })) => {
                dossier.fail(Cause::WrongAnswer.with(format!(
                    "its answer is not that of the default build with nothing masked: {why}"
                )))
            }
            Ok(AnswerChange::Compared(_)) => dossier.pass(),
            Ok(_) => {}
            Err(mishap) => dossier.notes.push(Note::OutputsNotCompared(mishap.reason().to_owned())),
        }
    }
}

/// `studies` are those of one group.
pub(crate) fn compare_forms(studies: &mut [Study], rig: &mut Rig) {
    for threads in unique(studies.iter().map(Study::threads)) {
        let forms =
            Vec::from_iter((0..studies.len()).filter(|&at| studies[at].threads() == threads));
        let functions = forms.iter().flat_map(|&form| {
            let study = &studies[form];
            study.timed_functions().into_iter().map(|at| study.dossiers[at].function().to_owned())
        });
        for function in unique(functions) {
            let place = |&form: &usize| {
                let mut all = studies[form].timed_functions().into_iter();
                all.find(|&at| studies[form].dossiers[at].function() == function)
                    .map(|at| Place { form, at })
            };
            let places = Vec::from_iter(forms.iter().filter_map(place));
            // A function that the first form lacks has nothing to be relative to.
            if places.len() > 1 && places[0].form == forms[0] {
                time_in_turn(&places, studies, rig);
            }
            look_at_tiers(&places, studies, rig);
        }
    }
    for study in studies.iter_mut().filter(|it| it.form.tier != Tier::Native) {
        let peers = study.dossiers.iter_mut().filter(|it| it.seen().case.peer);
        peers.for_each(|it| it.notes.push(Note::UnmaskedPeer));
    }
}

/// The position of a study, and that of a case in it.
#[derive(Clone, Copy)]
struct Place {
    form: usize,
    at: usize,
}

fn time_in_turn(places: &[Place], studies: &mut [Study], rig: &mut Rig) {
    let first = &studies[places[0].form];
    let cases = Vec::from_iter(places.iter().map(|it| &studies[it.form].dossiers[it.at]));
    // All forms get the same data.
    let mut feed = first.feed.clone();
    places.iter().for_each(|it| feed.include(&studies[it.form].feed));
    let ns = BUDGETS * first.options.budget().ns * cases.len() as f64;
    let experiment = Experiment {
        arms: cases.iter().map(|it| it.arm.fed(&feed)).collect(),
        pairs: (1..cases.len()).map(|at| Pair { arms: [at, 0], as_linked: None }).collect(),
        method: method_for(&cases, SHARE, &first.options),
        // These are other processes, as two builds are.
        until: StopRule {
            fewest_launches: 2 * CYCLE,
            ns,
            grace_ns: ns,
            threshold: first.options.threshold.max(0.02),
        },
    };
    let id = first.label().applied_to(&cases[0].seen().case.id);
    let evidence = rig.conduct(&experiment, studies);
    for (place, outcome) in places[1..].iter().zip(&evidence.comparisons) {
        let dossier = &mut studies[place.form].dossiers[place.at];
        match outcome {
            &Ok(comparison) => {
                dossier.relative = Some(Versus { id: id.clone(), comparison });
                dossier.notes.extend(evidence.as_linked_note(comparison));
            }
            Err(mishap) => dossier.notes.push(Note::NotCompared(mishap.reason().to_owned())),
        }
    }
}

/// Notes what the mask has not changed.
fn look_at_tiers(places: &[Place], studies: &mut [Study], rig: &mut Rig) {
    let mut lower: Vec<(Setting, Sampled)> = Vec::new();
    // The tiers of one build come from the highest down.
    for &Place { form, at } in places.iter().rev() {
        let study = &mut studies[form];
        let arm = study.dossiers[at].arm.clone();
        let sampled =
            study.label().isa.is_some().then(|| rig.profile(&arm, SAMPLED_NS, false, study));
        let Some(Ok(sampled)) = sampled else { continue };
        let (tier, notes) = (arm.setting.tier, &mut study.dossiers[at].notes);
        let library = sampled.busiest_library().filter(|(_, share)| *share > NOTABLE_LIBRARY_SHARE);
        match (library, hot_width(&sampled)) {
            _ if tier == Tier::Native => {}
            (Some((name, _)), _) => notes.push(Note::UnmaskedLibrary(name)),
            (None, Some(width)) if width.0 > tier.vector_bits() => {
                notes.push(Note::WiderThanTier(width.0))
            }
            _ => {}
        }
        let same = lower
            .iter()
            .find(|(it, theirs)| it.build == arm.setting.build && sampled.runs_the_code_of(theirs));
        notes.extend(same.map(|(it, _)| Note::SameCodeAsTier(it.tier.to_string())));
        lower.push((arm.setting, sampled));
    }
}
