//! Sampling some members briefly, with no audit of their answers.

use super::member::Member;
use super::sharing::{Outcomes, on_clean_memory};
use crate::input::Sharing;
use crate::measure::{Budget, Series, Subject, measure, wall_clock};
use crate::plan::Feed;

/// A series for each entrant that does not fail. One that fails is stopped. `feed_of` takes a position.
pub(super) fn heat<'f>(
    members: &mut [Member<'_>],
    entrants: &[usize],
    feed_of: &dyn Fn(usize) -> &'f Feed,
    budget: Budget,
) -> Vec<Option<Series>> {
    let mut sampled = on_clean_memory(members, &mut |members, sharing| {
        sample(members, entrants, feed_of, budget, sharing)
    });
    let series_of = |&at: &usize| {
        members[at].contender.arguments().free_its_own();
        sampled.extract_if(.., |(other, _)| *other == at).next().map(|(_, series)| series)
    };
    entrants.iter().map(series_of).collect()
}

fn sample<'f>(
    members: &[Member<'_>],
    entrants: &[usize],
    feed_of: &dyn Fn(usize) -> &'f Feed,
    budget: Budget,
    sharing: Sharing,
) -> Outcomes<Series> {
    let alive = entrants.iter().copied().filter(|&at| members[at].is_alive());
    let mut loaded =
        Vec::from_iter(alive.map(|at| (at, members[at].contender.load(feed_of(at), sharing))));
    let subjects = loaded.iter_mut().flat_map(|(_, it)| it).map(|it| &mut **it as &mut dyn Subject);
    let mut all = measure(&mut Vec::from_iter(subjects), budget, &wall_clock).into_iter();
    let checked = loaded.into_iter().map(|(at, subject)| {
        let outcome = subject.and_then(|mut subject| {
            let series = all.next().expect("each subject has an outcome");
            subject.check_memory().and(series)
        });
        (at, outcome)
    });
    checked.collect()
}
