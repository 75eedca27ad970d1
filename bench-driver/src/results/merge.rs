//! Joining the results of several runs.

use std::collections::HashSet;
use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};
use opbench_runtime::protocol::Note;

use super::finding::Finding;
use super::json::Results;
use super::migrate::load;
use super::record::Record;
use super::saved::differences;
use super::shards::{Shards, some_of};
use super::uncompared::Gap;
use crate::base::{Result, ensure, sort_by, sort_by_key, unique};

/// Every case of every file under one header, and warnings about the mix.
pub(crate) fn merge_files(files: &[PathBuf], target: &str) -> Result<(Results, Vec<String>)> {
    ensure!(!files.is_empty(), "there are no files to merge");
    let mut runs = files.iter().map(|file| load(file, target)).collect::<Result<Vec<_>>>()?;
    let mut warnings = repeated_shards(files, &runs);
    // A shard without cases compared nothing and used no GPU, so its header says less.
    let first = runs.iter().position(|run| !run.cases.is_empty()).unwrap_or(0);
    let mut merged = Results { cases: vec![], shard: None, ..runs[first].clone() };
    let is_compared = runs.iter().any(|run| run.compared_with.is_some());
    for (file, run) in files.iter().zip(&mut runs) {
        let (file, first) = (file.display(), files[first].display());
        if run.interrupted {
            warnings.push(format!("{file} is from an interrupted run, so it may lack cases"));
        }
        let differences = differences([&*run, &merged].map(facts));
        if !differences.is_empty() && !run.cases.is_empty() {
            warnings.push(format!("{file} differs from {first} in {differences}"));
            // The merged file has one header, so these cases must carry the facts themselves.
            let note = Note::MergedFrom(differences);
            run.cases.iter_mut().for_each(|case| case.notes.push(note.clone()));
        }
        if run.compared_with.is_none() && is_compared {
            let timed = run
                .cases
                .iter_mut()
                .filter(|it| it.time_ns.is_some() && it.stands_for_its_function());
            timed.for_each(|case| {
                case.uncompared = Some(Gap::Failed.because(format!("{file} compared nothing")))
            });
        }
        merged.cases.append(&mut run.cases);
    }
    if runs.iter().any(|run| run.workload != merged.workload && run.target == merged.target) {
        warnings.push("the files are not of one workload, so there are no totals".into());
        merged.workload = None;
    }
    merged.totals.clear();
    merged.missing = unique(runs.iter().flat_map(|run| run.missing.clone()));
    merged.waived = unique(runs.iter().flat_map(|run| run.waived.clone()));
    merged.findings = findings(&runs);
    merged.unchecked = unique(runs.iter().flat_map(|run| run.unchecked.clone()));
    merged.incomplete = Shards::incomplete(runs.iter().flat_map(shards_of));
    // An interrupted shard is made good by a later run of it.
    let is_cut_short =
        |run: &Results| run.interrupted && !shards_of(run).iter().any(Shards::is_interrupted);
    merged.interrupted =
        runs.iter().any(is_cut_short) || merged.incomplete.iter().any(Shards::is_interrupted);
    merged.compared_with = runs.iter().find_map(|run| run.compared_with.clone());
    if runs.iter().any(|run| run.target != merged.target) {
        merged.target.clear();
    }
    merged.cases = in_groups(merged.cases);

    let mut seen = HashSet::new();
    let ids = merged.cases.iter().map(|case| &case.id);
    let repeated: IndexSet<_> = ids.filter(|id| !seen.insert(*id)).collect();
    if !repeated.is_empty() {
        let ids = some_of(repeated.iter(), repeated.len() as u64);
        warnings.push(format!("ids that occur more than once (all are kept): {ids}"));
    }
    Ok((merged, warnings))
}

/// The findings of all hunts, the gravest first. Equal ones are joined.
fn findings(runs: &[Results]) -> Option<Vec<Finding>> {
    runs.iter().find(|run| run.findings.is_some())?;
    let mut all = IndexMap::<_, Finding>::new();
    for finding in runs.iter().flat_map(|run| run.findings.iter().flatten()) {
        all.entry((finding.kind, &finding.id))
            .and_modify(|known| known.alike += finding.alike + 1)
            .or_insert_with(|| finding.clone());
    }
    let mut all = Vec::from_iter(all.into_values());
    sort_by_key(&mut all, |finding| finding.kind);
    Some(all)
}

/// Sorts by op and brings each group together, baseline first. Groups keep their order.
pub(super) fn in_groups(cases: Vec<Record>) -> Vec<Record> {
    let mut groups = IndexSet::new();
    let mut placed = Vec::new();
    for case in cases {
        placed.push((groups.insert_full(case.id.group()).0, case));
    }
    sort_by(&mut placed, |(ours, a), (theirs, b)| {
        (&a.op, ours, !a.baseline).cmp(&(&b.op, theirs, !b.baseline))
    });
    placed.into_iter().map(|(_, case)| case).collect()
}

/// What the files of one sweep have in common.
fn facts(run: &Results) -> Vec<(&'static str, String)> {
    let or_none = |fact: &Option<String>| fact.as_deref().unwrap_or("none").to_owned();
    let mut facts = run.conditions(None).conditions();
    facts.push(("compiler", run.machine.compiler.clone()));
    facts.push(("commit", or_none(&run.machine.commit)));
    facts.push(("what it is compared with", or_none(&run.compared_with)));
    facts
}

/// A run may itself be a merge.
fn shards_of(run: &Results) -> Vec<Shards> {
    let one = run.shard.map(|shard| vec![Shards::one(&run.target, shard, run.interrupted)]);
    one.unwrap_or_else(|| run.incomplete.clone())
}

fn repeated_shards(files: &[PathBuf], runs: &[Results]) -> Vec<String> {
    // Each bench target is sharded on its own.
    let mut shards = IndexMap::<_, Vec<_>>::new();
    for (file, run) in files.iter().zip(runs) {
        if let Some(shard) = run.shard {
            shards.entry((&run.target, shard)).or_default().push(file.display().to_string());
        }
    }
    let repeated = shards.iter().filter(|(_, files)| files.len() > 1);
    repeated
        .map(|((_, [shard, count]), files)| {
            format!("shard {shard}/{count} is repeated: {}", files.join(", "))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::super::examples::{ids, run};
    use super::*;

    fn merged(runs: &[Results]) -> (Results, Vec<String>) {
        let dir = tempfile::tempdir().unwrap();
        let files: Vec<_> = (0..runs.len()).map(|i| dir.path().join(format!("{i}.json"))).collect();
        runs.iter().zip(&files).for_each(|(run, file)| run.write(file).unwrap());
        merge_files(&files, "").unwrap()
    }

    fn shard(shard: [u64; 2], ids: &[&str]) -> Results {
        Results { shard: Some(shard), ..run(ids) }
    }

    #[test]
    fn a_whole_sweep_is_ordered_and_has_no_warnings() {
        let (all, warnings) = merged(&[
            shard([2, 2], &["z/a/n=1", "c/a/m=1,n=2", "c/a/m=1,n=1"]),
            shard([1, 2], &["c/base/n=2,m=1"]),
        ]);
        assert_eq!(ids(&all), ["c/base/n=2,m=1", "c/a/m=1,n=2", "c/a/m=1,n=1", "z/a/n=1"]);
        assert_eq!((all.shard, warnings), (None, vec![]));
    }

    #[test]
    fn every_kind_of_mix_is_named_and_nothing_is_lost() {
        let mut odd = Results { seed: 7, interrupted: true, ..shard([1, 3], &["c/a/n=1"]) };
        (odd.machine.cores, odd.machine.commit) = (8, Some("abc".into()));
        let (all, warnings) = merged(&[shard([1, 3], &["c/a/n=1"]), odd]);
        let warnings = [all.gaps(), warnings].concat().join("\n");
        for part in [
            "missing shards of pkg/ops: 2/3, 3/3",
            "shard 1/3 is repeated",
            "1.json is from an interrupted run",
            "cores: 8 vs 0; seed: 7 vs 0; commit: abc vs none",
            "kept): c/a/n=1",
        ] {
            assert!(warnings.contains(part), "{part} in {warnings}");
        }
        assert!(!all.interrupted, "the shard's other run finished");
        assert!(
            all.cases[0].notes.is_empty() && all.cases[1].notes[0].to_string().contains("seed: 7")
        );
    }

    #[test]
    fn gaps_stay_through_merges_until_they_are_filled() {
        let cut = Results { interrupted: true, ..shard([2, 3], &["c/a/n=2"]) };
        let (some, _) = merged(&[shard([1, 3], &["c/a/n=1"]), cut]);
        let gaps = ["missing shards of pkg/ops: 3/3", "interrupted shards of pkg/ops: 2/3"];
        assert_eq!(merged(std::slice::from_ref(&some)).0.gaps(), gaps);
        let (more, _) = merged(&[shard([3, 3], &[]), some]);
        assert!(more.interrupted && more.gaps() == gaps[1..]);
        let (all, _) = merged(&[more, shard([2, 3], &["c/a/n=2"])]);
        assert!(!all.interrupted && all.gaps().is_empty());
    }
}
