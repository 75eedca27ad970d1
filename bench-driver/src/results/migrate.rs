//! Loading a stored file. All that is done for the files of earlier releases is done here.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use opbench_runtime::measure::Verdict;
use opbench_runtime::plan::{CaseKey, adopted_dtype, has_parameter};

use super::json::Results;
use super::label::THREADS;
use super::record::Record;
use super::uncompared::{Gap, Uncompared};
use super::versus::Versus;
use crate::base::Result;

/// `target` is this program's, as `package/bench`.
pub(crate) fn load(path: &Path, target: &str) -> Result<Results> {
    Results::read(path).map(|results| migrated(results, target))
}

pub(super) fn migrated(mut results: Results, target: &str) -> Results {
    let is_ours = results.target == target;
    for case in &mut results.cases {
        label_threads(case, is_ours);
    }
    if is_ours {
        add_dtypes(&mut results.cases);
    }
    give_leads_to_the_faster(&mut results.cases);
    if results.compared_with.is_some() && results.findings.is_none() {
        results.cases.iter_mut().for_each(say_why_it_is_uncompared);
    }
    results
}

/// Only the id told that a run had several thread counts.
fn label_threads(case: &mut Record, is_ours: bool) {
    let is_a_label =
        || case.scaling.is_some() || (is_ours && has_parameter(&case.op, THREADS) == Some(false));
    if let Some((_, count)) =
        case.id.params.last().filter(|(name, _)| name == THREADS && is_a_label())
    {
        case.threads = count.parse().ok();
    }
}

/// A function with no `types` gains a `dtype` when it joins the groups of a generic rival.
fn add_dtypes(cases: &mut [Record]) {
    let known = HashSet::<CaseKey>::from_iter(cases.iter().map(|case| case.id.clone()));
    let mut renamed = HashMap::new();
    for case in cases.iter_mut() {
        let mut key = case.case();
        let Some(dtype) = adopted_dtype(&key) else { continue };
        key.params.push(("dtype".to_owned(), dtype.to_string()));
        let id = case.label().applied_to(&key);
        if !known.contains(&id) {
            case.params.shift_insert(key.params.len() - 1, "dtype".to_owned(), dtype.name().into());
            // Its program knows it by the old id, and draws other values for it.
            case.saved.iter_mut().for_each(|saved| saved.program = None);
            renamed.insert(std::mem::replace(&mut case.id, id.clone()), id);
        }
    }
    for versus in cases.iter_mut().flat_map(|case| [&mut case.versus, &mut case.lead]).flatten() {
        if let Some(new) = renamed.get(&versus.id) {
            versus.id = new.clone();
        }
    }
}

/// A lead stayed with the case that was the faster as linked, even if other placements reversed the two.
fn give_leads_to_the_faster(cases: &mut [Record]) {
    for at in 0..cases.len() {
        let lead = cases[at].lead.as_ref().filter(|it| it.comparison.verdict == Verdict::Slower);
        let Some(faster) = lead.and_then(|lead| cases.iter().position(|it| it.id == lead.id))
        else {
            continue;
        };
        let id = cases[at].id.clone();
        cases[faster].lead =
            cases[at].lead.take().map(|it| Versus { id, comparison: it.comparison.reversed() });
    }
}

/// Only a note told a case that could not be compared from one that was new.
fn say_why_it_is_uncompared(case: &mut Record) {
    let is_judged = case.time_ns.is_some() && case.stands_for_its_function() && !case.peer;
    if is_judged && case.change.is_none() && case.uncompared.is_none() {
        let reason = case
            .notes
            .iter()
            .find_map(|it| Some(it.to_string().strip_prefix("not compared: ")?.to_owned()));
        let impossible = case.impossible.then(|| Gap::Impossible.because("its time is impossible"));
        case.uncompared = Some(
            reason
                .map(|it| Gap::Failed.because(it))
                .or(impossible)
                .unwrap_or_else(Uncompared::added),
        );
    }
}

#[cfg(test)]
mod tests {
    use opbench_runtime::protocol::Note;

    use super::super::examples::{group, run};
    use super::*;

    #[test]
    fn a_note_that_a_case_was_not_compared_makes_it_unmeasured() {
        let mut old =
            Results { compared_with: Some("main".into()), ..run(&["op/new/", "op/resized/"]) };
        old.cases[1]
            .notes
            .push(Note::Stored("not compared: the other build has different inputs".into()));
        let new = migrated(old, "");
        assert_eq!(Vec::from_iter(new.added().map(CaseKey::to_string)), ["op/new/"]);
        let unmeasured = Vec::from_iter(new.unmeasured().iter().map(|it| it.text()));
        assert_eq!(unmeasured, ["op/resized/: the other build has different inputs"]);
    }

    #[test]
    fn a_reversed_lead_goes_to_the_faster_case() {
        let mut cases = group("op", "n=1", 8, 100.0, 2.0).to_vec();
        cases[1].lead = cases[1].versus.clone();
        let new = migrated(Results { cases, ..run(&[]) }, "").cases;
        let lead = new[0].lead.as_ref().unwrap();
        assert_eq!((&lead.id, lead.comparison.ratio, &new[1].lead), (&new[1].id, 0.5, &None));
    }
}
