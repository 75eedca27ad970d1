//! Examining again, at every config, the variants that look best overall.
//!
//! A variant can be good everywhere and a finalist nowhere. Its loss would then rest on brief measurements,
//! and on the luckiest of hundreds.

use opbench_runtime::plan::{Entry, Involvement};

use super::claims::test_claims;
use super::examination::{examine_as, part_aside};
use super::rig::Rig;
use super::study::Study;
use crate::results::{Rank, Record, Sweep};

/// How many of a function's variants are candidates for the best single one.
const CANDIDATES: usize = 2;

/// `records` are those of the whole op, as they stand.
pub(crate) fn hold_finals<'a>(
    studies: impl Iterator<Item = &'a mut Study>,
    records: &[Record],
    rig: &mut Rig,
) {
    let mut recalled = Vec::new();
    for sweep in Sweep::each(records).into_iter().filter(|sweep| sweep.configs.len() > 1) {
        let choices = sweep.choices();
        let is_candidate = |record: &Record| {
            choices.iter().take(CANDIDATES).any(|it| it.worst.contender == record.contender)
        };
        let dropped = sweep.configs.iter().flatten().filter(|it| it.rank() == Some(Rank::Dropped));
        recalled.extend(dropped.filter(|it| is_candidate(it)).map(|it| &it.id));
    }
    for study in studies {
        let is_recalled =
            |case: &Entry| recalled.contains(&&study.label().applied_to(&case.info.id));
        let again = |(at, case): (usize, &Entry)| {
            let dossier = &study.dossiers[at];
            let runs = !dossier.is_selected || dossier.series().is_some() || is_recalled(case);
            let part = if runs { case.part } else { part_aside(case) };
            let has_won =
                part == Involvement::Selected && study.best_variant(dossier.function()) == Some(at);
            Entry { part, has_won, ..case.clone() }
        };
        if study.cases.iter().any(is_recalled) {
            examine_as(&Vec::from_iter(study.cases.iter().enumerate().map(again)), study, rig);
            test_claims(study, rig);
        }
    }
}
