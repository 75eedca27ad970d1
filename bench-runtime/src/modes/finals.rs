//! Measuring in full, at every config, the variants that look best overall.
//!
//! A variant can be good everywhere and a finalist nowhere. Its loss would then rest on brief measurements,
//! and on the luckiest of hundreds.

use crate::plan::{Case, Group};
use crate::results::{Rank, Record, Sweep};

/// How many of a function's variants are candidates for the best single one.
const CANDIDATES: usize = 2;

/// The ids of the cases, among those of one op, in which a candidate was dropped.
pub(super) fn recalled(records: &[Record]) -> Vec<String> {
    let mut recalled = Vec::new();
    for sweep in Sweep::each(records).into_iter().filter(|sweep| sweep.configs.len() > 1) {
        let choices = sweep.choices();
        let is_candidate = |record: &Record| {
            choices.iter().take(CANDIDATES).any(|it| it.worst.contender == record.contender)
        };
        let dropped = sweep.configs.iter().flatten().filter(|it| it.rank() == Some(Rank::Dropped));
        recalled.extend(dropped.filter(|it| is_candidate(it)).map(|it| it.id.clone()));
    }
    recalled
}

/// If the group has a recalled case, the group to run again: that case, and those that were timed.
/// `id_of` gives the id of a case's record.
pub(super) fn rematch(
    group: &[Case],
    records: &[Record],
    recalled: &[String],
    id_of: &dyn Fn(&Case) -> String,
) -> Option<Group> {
    group.iter().find(|case| case.is_tuned() && recalled.contains(&id_of(case)))?;
    let again = |case: &Case| {
        let id = id_of(case);
        let record = records.iter().find(|record| record.id == id);
        let mut case = case.clone();
        case.is_selected = record.is_some_and(|it| it.time_ns.is_some()) || recalled.contains(&id);
        case.has_won = record.is_some_and(|it| it.rank() == Some(Rank::Best));
        // A baseline that has failed is not called again.
        case.only_lends = record.is_some() && !case.is_selected;
        (case.is_selected || case.is_baseline).then_some(case)
    };
    Some(group.iter().filter_map(again).collect())
}

/// Puts a group's new records in the place of its earlier ones.
pub(super) fn replace(records: &mut [Record], new: Vec<Record>) {
    for record in new {
        if let Some(earlier) = records.iter_mut().find(|earlier| earlier.id == record.id) {
            *earlier = record;
        }
    }
}
