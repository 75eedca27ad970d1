//! Racing the variants of a tuned function, so that only a few are measured in full.

use indexmap::IndexMap;

use super::heat::heat;
use super::member::Member;
use crate::measure::{Race, race};
use crate::plan::{Feed, Options};
use crate::protocol::RaceFinish;

/// For each tuned function with many variants, marks all but a few as dropped.
pub(super) fn hold_races(members: &mut [Member<'_>], feed: &Feed, options: &Options) {
    members.iter_mut().for_each(|member| member.seen.race = None);
    for positions in variants(members, &|it| options.times && it.is_selected && it.is_alive()) {
        let has_won = |&at: &usize| members[at].contender.arguments().case.has_won;
        if let Some(winner) = positions.iter().copied().find(has_won) {
            members[winner].seen.race =
                Some(RaceFinish { has_won: true, is_dropped: false, gap: None });
        } else if options.races(positions.len()) {
            hold_race(members, &positions, feed, options);
        }
    }
}

fn hold_race(members: &mut [Member<'_>], positions: &[usize], feed: &Feed, options: &Options) {
    let Race { finalists, gaps } =
        race(positions.len(), options.finalists, &mut |entrants, share| {
            let entrants = Vec::from_iter(entrants.iter().map(|&it| positions[it]));
            heat(members, &entrants, &|_| feed, options.brief_budget(share * options.budget().ns))
        });
    for (index, (&at, gap)) in positions.iter().zip(gaps).enumerate() {
        // Every speed-up is over the baseline, so that is timed wherever it came.
        let is_dropped = members[at].is_alive()
            && !finalists.contains(&index)
            && !members[at].seen.case.baseline;
        members[at].seen.race =
            Some(RaceFinish { has_won: finalists.first() == Some(&index), is_dropped, gap });
    }
}

/// Whether a winner has failed since its race. It may have put out the best of the rest.
pub(super) fn needs_another_race(members: &[Member<'_>]) -> bool {
    let has_fallen =
        |&at: &usize| !members[at].is_alive() && members[at].seen.race.is_some_and(|it| it.has_won);
    let is_open = |all: &Vec<usize>| {
        all.iter().any(has_fallen) && all.iter().any(|&at| members[at].is_dropped())
    };
    variants(members, &|_| true).iter().any(is_open)
}

/// For each tuned function, the positions of those of its variants that count.
fn variants(members: &[Member<'_>], counts: &dyn Fn(&Member<'_>) -> bool) -> Vec<Vec<usize>> {
    let mut functions = IndexMap::<_, Vec<usize>>::new();
    for (at, member) in
        members.iter().enumerate().filter(|(_, it)| it.seen.case.axes.is_some() && counts(it))
    {
        functions.entry(member.seen.case.id.function()).or_default().push(at);
    }
    functions.into_values().collect()
}
