//! Running members on memory that they share, and finding whose a stray write is.

use super::member::Member;
use crate::base::{Attempt, Cause, join};
use crate::contender::Accusation;
use crate::input::Sharing;

/// What came of some members, each with its position.
pub(super) type Outcomes<T> = Vec<(usize, Attempt<T>)>;

/// Runs `work` until no stray write has spoilt it, stops those that fail, and returns what came of the others.
///
/// If several could have made a write, each gets memory of its own. If none then makes it again, all of them fail.
pub(super) fn on_clean_memory<T>(
    members: &mut [Member<'_>],
    work: &mut dyn FnMut(&[Member<'_>], Sharing) -> Outcomes<T>,
) -> Vec<(usize, T)> {
    let (mut sharing, mut unsolved) = (Sharing::Rivals, Vec::new());
    let outcomes = loop {
        let outcomes = work(members, sharing);
        let alive = members.iter().filter(|it| it.is_alive()).count();
        let known = unsolved.len();
        for (at, accusation) in accusations(members) {
            match accusation.suspects.len() {
                1 => members[at].stop(Cause::StrayWrite.with(accusation.reason)),
                _ => unsolved.push((at, accusation)),
            }
        }
        let is_newly_unsolved = unsolved.len() > known && sharing == Sharing::Rivals;
        if !is_newly_unsolved && members.iter().filter(|it| it.is_alive()).count() == alive {
            break outcomes;
        }
        sharing = if unsolved.is_empty() { Sharing::Rivals } else { Sharing::Itself };
        // A function that has only seen a stray write is not at fault. A peer has memory of its own.
        for (at, failure) in outcomes.into_iter().filter_map(|(at, it)| Some((at, it.err()?))) {
            if failure.cause != Cause::StrayWrite || members[at].seen.case.peer {
                members[at].stop(failure);
            }
        }
    };
    let mut results = Vec::new();
    for (at, outcome) in outcomes {
        match outcome {
            Ok(result) => results.push((at, result)),
            Err(failure) => members[at].stop(failure),
        }
    }
    blame_all_suspects(members, unsolved);
    results.retain(|(at, _)| members[*at].is_alive());
    results
}

/// Takes those that were made since the last time.
fn accusations(members: &[Member<'_>]) -> Vec<(usize, Accusation)> {
    let functions = members.iter().enumerate().filter(|(_, it)| !it.seen.case.peer);
    functions
        .filter_map(|(at, it)| Some((at, it.contender.arguments().suspect.take_accusation()?)))
        .collect()
}

fn blame_all_suspects(members: &mut [Member<'_>], mut unsolved: Vec<(usize, Accusation)>) {
    let is_convicted = |name: &&str| {
        let mut named = members.iter().filter(|it| it.seen.case.contender == *name);
        named.any(|it| it.seen.fault().is_some_and(|it| it.cause == Cause::StrayWrite))
    };
    unsolved.retain(|(_, accusation)| !accusation.suspects.iter().any(is_convicted));
    for (at, Accusation { reason, suspects }) in unsolved {
        let names = join(suspects.iter().map(|name| format!("`{name}`")), " or ");
        members[at].stop(Cause::StrayWrite.with(format!(
            "{names} made a stray write in memory that they shared, and none made it again on its own: {reason}"
        )));
    }
}
