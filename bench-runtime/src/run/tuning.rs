//! Choosing among the variants of a tuned function: a race drops the losers, and the rest are ranked.

use indexmap::IndexMap;

use super::member::Member;
use crate::base::{Attempt, Cause};
use crate::input::Sharing;
use crate::measure::{Race, Series, Subject, measure, race, wall_clock};
use crate::plan::Options;
use crate::results::{Rank, Record, Verdict, Versus};

/// The variants of one function that have passed their checks.
pub(super) struct Variants {
    /// Their positions among the members.
    positions: Vec<usize>,
    /// For each, the logarithm of its time over the winner's, if there was a race.
    gaps: Vec<Option<f64>>,
    /// The position of the member that won the race.
    winner: Option<usize>,
}

impl Variants {
    /// For each tuned function. If it has many variants, all but a few are marked as dropped.
    pub(super) fn shortlisted(members: &mut [Member<'_>], options: &Options) -> Vec<Self> {
        let mut functions = IndexMap::<String, Vec<usize>>::new();
        for (at, member) in members.iter_mut().enumerate() {
            member.record.set_rank(None, None);
            let is_timed = options.times && member.is_selected && member.is_alive();
            if let Some(variant) = member.record.variant.as_ref().filter(|_| is_timed) {
                functions.entry(variant.of.clone()).or_default().push(at);
            }
        }
        functions.into_values().map(|positions| Self::new(positions, members, options)).collect()
    }

    fn new(positions: Vec<usize>, members: &mut [Member<'_>], options: &Options) -> Self {
        let has_won = |&at: &usize| members[at].contender.arguments().case.has_won;
        let winner = positions.iter().copied().find(has_won);
        if winner.is_some() || !options.races(positions.len()) {
            return Self { positions, gaps: Vec::new(), winner };
        }
        let Race { finalists, gaps } =
            race(positions.len(), options.finalists, &mut |entrants, share| {
                let entrants = Vec::from_iter(entrants.iter().map(|&it| positions[it]));
                heat(members, &entrants, options, share)
            });
        for (index, &at) in positions.iter().enumerate() {
            // Every speed-up is over the baseline, so that is timed wherever it came.
            let member = &mut members[at];
            if member.is_alive() && !finalists.contains(&index) && !member.record.baseline {
                member.record.set_rank(Some(Rank::Dropped), None);
            }
        }
        Self { winner: finalists.first().map(|&index| positions[index]), positions, gaps }
    }

    /// Whether the winner has failed since the race. It may have put out the best of the rest.
    pub(super) fn needs_another_race(&self, members: &[Member<'_>]) -> bool {
        self.winner.is_some_and(|at| !members[at].is_alive())
            && self.positions.iter().any(|&at| members[at].is_dropped())
    }

    /// `timed` has the position and the series of each member that was measured in full.
    pub(super) fn rank(
        &self,
        members: &mut [Member<'_>],
        timed: &[(usize, &Series)],
        threshold: f64,
    ) {
        let ours = || timed.iter().copied().filter(|(at, _)| self.positions.contains(at));
        let fastest = ours().reduce(|best, next| {
            if next.1.over(best.1).comparison(threshold).ratio < 1.0 { next } else { best }
        });
        let Some(fastest) = fastest else { return };
        // The fastest of several is likely the luckiest too. So the winner of the race, whose time here played
        // no part in choosing it, gives way only to a clear verdict.
        let holds = |(at, series): &(usize, &Series)| {
            Some(*at) == self.winner
                && fastest.1.over(series).comparison(threshold).verdict != Verdict::Faster
        };
        let (best, best_series) = ours().find(holds).unwrap_or(fastest);
        for (at, series) in ours() {
            let rank = if at == best { Rank::Best } else { Rank::Finalist };
            let ratio = series.over(best_series).comparison(threshold).ratio;
            members[at].record.set_rank(Some(rank), Some(ratio));
        }
        let gaps = || self.positions.iter().copied().zip(self.gaps.iter().copied());
        let best_gap = gaps().find(|(at, _)| *at == best).and_then(|(_, gap)| gap);
        for (at, gap) in gaps() {
            if members[at].is_dropped() {
                let ratio = gap.zip(best_gap).map(|(gap, best)| (gap - best).exp());
                members[at].record.set_rank(Some(Rank::Dropped), ratio);
            }
        }
    }
}

/// Samples some members briefly. One that fails is stopped.
fn heat(
    members: &mut [Member<'_>],
    entrants: &[usize],
    options: &Options,
    share: f64,
) -> Vec<Option<Series>> {
    let mut outcomes = sample(members, entrants, options, share, Sharing::Rivals);
    if outcomes.iter().any(|it| it.as_ref().is_err_and(|why| why.cause == Cause::StrayWrite)) {
        // In shared memory, any of them could have made the write.
        outcomes = sample(members, entrants, options, share, Sharing::Itself);
    }
    let settle = |(&at, outcome): (&usize, Attempt<Series>)| {
        members[at].contender.arguments().free_its_own();
        outcome.map_err(|failure| members[at].record.stop(failure)).ok()
    };
    entrants.iter().zip(outcomes).map(settle).collect()
}

fn sample(
    members: &[Member<'_>],
    entrants: &[usize],
    options: &Options,
    share: f64,
    sharing: Sharing,
) -> Vec<Attempt<Series>> {
    let mut loaded = Vec::from_iter(entrants.iter().map(|&at| members[at].contender.load(sharing)));
    let subjects = loaded.iter_mut().flatten().map(|it| &mut **it as &mut dyn Subject);
    let budget = options.brief_budget(share * options.budget().ns);
    let mut all = measure(&mut Vec::from_iter(subjects), budget, &wall_clock).into_iter();
    let checked = loaded.into_iter().map(|subject| {
        let mut subject = subject?;
        let series = all.next().expect("each subject has an outcome")?;
        subject.check_memory().map(|()| series)
    });
    checked.collect()
}

/// The best variant was chosen as linked. It gives way to one that has turned out faster across placements.
pub(super) fn follow_placement(records: &mut [Record]) {
    let function = |record: &Record| record.variant.as_ref().map(|variant| variant.of.clone());
    let upset = records.iter().filter(|it| it.rank() == Some(Rank::Best)).find_map(|best| {
        let Versus { id, comparison } = best.lead.as_ref()?;
        let other = records.iter().find(|it| it.id == *id && function(it) == function(best))?;
        (comparison.verdict == Verdict::Slower)
            .then(|| (function(best), other.id.clone(), comparison.ratio))
    });
    let Some((of, winner, ratio)) = upset else { return };
    for record in records.iter_mut().filter(|it| function(it) == of) {
        let over_winner = record.over_best().map(|over_best| over_best * ratio);
        match record.rank() {
            _ if record.id == winner => record.set_rank(Some(Rank::Best), Some(1.0)),
            Some(Rank::Best) => record.set_rank(Some(Rank::Finalist), over_winner),
            rank => record.set_rank(rank, over_winner),
        }
    }
}

#[cfg(test)]
#[test]
fn the_best_gives_way_only_if_placement_shows_it_slower() {
    use crate::results::{Comparison, Tuned, examples::case};
    let after = |verdict| {
        let mut records = ["a", "b", "c"].map(|name| case(&format!("op/{name}/"), 1.0));
        let ranks = [(Rank::Best, 1.0), (Rank::Finalist, 1.25), (Rank::Dropped, 2.0)];
        for (record, (rank, over_best)) in records.iter_mut().zip(ranks) {
            record.variant = Some(Tuned::new("f", IndexMap::new()));
            record.set_rank(Some(rank), Some(over_best));
        }
        let comparison = Comparison::new(1.5, [1.4, 1.6], verdict);
        records[0].lead = Some(Versus { id: "op/b/".into(), comparison });
        follow_placement(&mut records);
        records.map(|record| record.rank().zip(record.over_best()).unwrap())
    };
    assert_eq!(
        after(Verdict::Slower),
        [(Rank::Finalist, 1.5), (Rank::Best, 1.0), (Rank::Dropped, 3.0)]
    );
    assert_eq!(after(Verdict::Unclear)[0], (Rank::Best, 1.0));
}
