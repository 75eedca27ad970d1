//! Measuring in full, at every config, the variants that look best overall.
//!
//! A variant can be good everywhere and a finalist nowhere. Its loss would then rest on brief measurements,
//! and on the luckiest of hundreds.

use crate::plan::{Case, Group};
use crate::results::{Rank, Record, Sweep};

/// How many of a function's variants are candidates for the best single one.
const CANDIDATES: usize = 2;

/// The groups that must run again, each with its finalists and the candidates that it had dropped.
pub(super) fn rematches(groups: &[&Group], records: &[Record]) -> Vec<Group> {
    let sweeps = Sweep::each(records).into_iter().filter(|sweep| sweep.configs.len() > 1);
    let mut recalled = Vec::new();
    for sweep in sweeps {
        let choices = sweep.choices();
        let is_candidate = |record: &Record| {
            choices.iter().take(CANDIDATES).any(|it| it.worst.contender == record.contender)
        };
        let dropped = sweep.configs.iter().flatten().filter(|it| it.rank() == Some(Rank::Dropped));
        recalled.extend(dropped.filter(|it| is_candidate(it)).map(|it| &it.id));
    }
    let again = |case: &Case| {
        let record = records.iter().find(|record| record.id == case.id);
        let is_selected =
            record.is_some_and(|it| it.time_ns.is_some()) || recalled.contains(&&case.id);
        let mut case = case.clone();
        case.is_selected = is_selected;
        case.has_won = record.is_some_and(|it| it.rank() == Some(Rank::Best));
        // A baseline that has failed is not called again.
        case.only_lends = record.is_some() && !is_selected;
        (is_selected || case.is_baseline).then_some(case)
    };
    let affected = groups.iter().filter(|group| group.iter().any(|it| recalled.contains(&&it.id)));
    affected.map(|group| group.iter().filter_map(again).collect()).collect()
}

/// Puts a group's new records in the place of its earlier ones.
pub(super) fn replace(records: &mut [Record], new: Vec<Record>) {
    for record in new {
        if let Some(earlier) = records.iter_mut().find(|earlier| earlier.id == record.id) {
            *earlier = record;
        }
    }
}
