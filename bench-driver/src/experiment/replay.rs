//! Timing the functions of all groups as a model calls them.
//!
//! Each group has been timed by itself, with traffic in place of the other calls. That has chosen the variants and
//! given the verdicts. Here the calls are made in the model's order, and that gives the times.

use std::collections::HashMap;

use indexmap::IndexMap;
use opbench_runtime::measure::Series;
use opbench_runtime::plan::{Feed, GroupKey, Model, Player, Step};
use opbench_runtime::protocol::Note;

use super::bounds::Bounds;
use super::design::{Arm, Setting};
use super::launcher::Mishap;
use super::rig::Rig;
use super::study::Study;
use crate::base::{Cause, Failure, unique};

/// The time for a replay, as a multiple of `--max-time` for each case.
const BUDGETS: f64 = 1.0;
/// In one pass, a case makes calls for at most this multiple of `--max-time`, and at most so many.
const PASS_BUDGETS: f64 = 1.0;
const MOST_CALLS_IN_A_PASS: f64 = 4096.0;

/// A case that stands for its function in one group.
struct Entrant {
    study: usize,
    at: usize,
    group: GroupKey,
    function: String,
    is_peer: bool,
    ns: f64,
}

/// `studies` are those of one thread count.
pub(crate) fn replay(studies: &mut [&mut Study], model: &Model, rig: &mut Rig) {
    // A function whose threads go on running would slow the others, so it gets a process of its own.
    let mut shifts = IndexMap::<Option<String>, Vec<Entrant>>::new();
    for (number, study) in studies.iter().enumerate() {
        for at in study.positions(|it| it.is_sound()) {
            let dossier = &study.dossiers[at];
            let (case, function) = (&dossier.seen().case, dossier.function().to_owned());
            if case.axes.is_none() || study.best_variant(&function) == Some(at) {
                let shift =
                    shifts.entry(dossier.leaves_a_thread().then(|| function.clone())).or_default();
                shift.push(Entrant {
                    study: number,
                    at,
                    group: case.id.group(),
                    function,
                    is_peer: case.peer,
                    ns: study.expected_ns(at),
                });
            }
        }
    }
    for mut entrants in shifts.into_values() {
        while !entrants.is_empty() {
            let stops = match launch(&entrants, studies, model, rig) {
                Ok(all) => {
                    entrants
                        .iter()
                        .zip(all)
                        .for_each(|(it, series)| file(series, it, studies[it.study], rig));
                    break;
                }
                Err(Mishap::Stopped(stops)) if stops.len() < entrants.len() || stops.len() == 1 => {
                    stops
                }
                // Nothing says that any of them is at fault.
                Err(mishap) => Vec::from_iter(
                    (0..entrants.len())
                        .map(|at| (at, Cause::Skip.with(mishap.reason().to_owned()))),
                ),
            };
            stops.iter().for_each(|(at, failure)| file_stop(failure, &entrants[*at], studies));
            let kept = entrants
                .into_iter()
                .enumerate()
                .filter(|(at, _)| stops.iter().all(|(it, _)| it != at));
            entrants = kept.map(|(_, entrant)| entrant).collect();
        }
    }
}

fn launch(
    entrants: &[Entrant],
    studies: &[&mut Study],
    model: &Model,
    rig: &mut Rig,
) -> Result<Vec<Option<Series>>, Mishap> {
    if !rig.has_workers {
        return Err(Mishap::Unstarted(
            Cause::Skip.with("--in-process starts no other process".into()),
        ));
    }
    let options = &studies[0].options;
    let share = model.replayed_share(options.max_memory);
    let setting = Setting {
        has_one_arena: studies.iter().any(|it| it.options.has_one_arena),
        ..studies[0].setting()
    };
    let arm = |Entrant { study, at, group, .. }: &Entrant| {
        let feed = Feed { model: model.in_replay(group, share), ..studies[*study].feed.clone() };
        Arm { setting, ..studies[*study].dossiers[*at].arm.fed(&feed) }
    };
    let pass = |lineup: HashMap<GroupKey, (usize, bool)>| -> Vec<Step> {
        let player = |(group, (case, counts)): (GroupKey, (usize, bool))| {
            let most_calls = (PASS_BUDGETS * options.budget().ns / entrants[case].ns)
                .clamp(1.0, MOST_CALLS_IN_A_PASS) as usize;
            (group, Player { case, counts, most_calls })
        };
        model.pass(&lineup.into_iter().map(player).collect(), share)
    };
    let passes = Vec::from_iter(lineups(entrants).into_iter().map(pass));
    let ns = BUDGETS * options.budget().ns * entrants.len() as f64;
    rig.launcher.replay(&Vec::from_iter(entrants.iter().map(arm)), &passes, ns)
}

/// For each pass, the entrant that makes each group's calls, and whether its time counts there.
///
/// A peer's functions have a pass of their own. Ours meet by their order in their ops. Where an op has no more, its
/// fastest keeps the model whole.
fn lineups(entrants: &[Entrant]) -> Vec<HashMap<GroupKey, (usize, bool)>> {
    let functions =
        unique(entrants.iter().filter(|it| !it.is_peer).map(|it| (&it.group.op, &it.function)));
    let mut all = IndexMap::<Result<usize, &str>, HashMap<_, _>>::new();
    let mut fastest = HashMap::<&GroupKey, usize>::new();
    for (at, Entrant { group, function, is_peer, ns, .. }) in entrants.iter().enumerate() {
        let rank =
            functions.iter().filter(|(op, _)| **op == group.op).position(|(_, it)| *it == function);
        all.entry(rank.filter(|_| !is_peer).ok_or(&function[..]))
            .or_default()
            .insert(group.clone(), (at, true));
        if !is_peer && fastest.get(group).is_none_or(|&it| *ns < entrants[it].ns) {
            fastest.insert(group, at);
        }
    }
    for (_, lineup) in all.iter_mut().filter(|(rank, _)| rank.is_ok()) {
        for (&group, &at) in &fastest {
            lineup.entry(group.clone()).or_insert((at, false));
        }
    }
    all.into_values().collect()
}

/// The other variants of its function keep their distance from it.
fn file(series: Option<Series>, entrant: &Entrant, study: &mut Study, rig: &mut Rig) {
    let Some(series) = series else { return };
    for at in study.positions(|it| it.is_sound() && it.function() == entrant.function) {
        let ratio = study.expected_ns(at) / entrant.ns;
        let scaled = Series::unpaired(series.samples.iter().map(|ns| ns * ratio).collect());
        let dossier = &mut study.dossiers[at];
        dossier.bounds = Bounds::of(dossier.seen(), Some(&scaled), &mut rig.roofs);
        dossier.replayed = Some(scaled);
    }
}

/// A peer answers for a whole pass at once, so it is not known which of its cases has failed.
fn file_stop(failure: &Failure, entrant: &Entrant, studies: &mut [&mut Study]) {
    let dossier = &mut studies[entrant.study].dossiers[entrant.at];
    if entrant.is_peer || failure.cause == Cause::Skip {
        dossier.notes.push(Note::NotReplayed(failure.reason.clone()));
    } else {
        dossier.fail(failure.clone().context("among the other calls of the model"));
    }
}
