//! What a run is compared with: another build, or a stored run.

use std::collections::HashSet;

use super::against::Against;
use super::stored::StoredRun;
use crate::base::Result;
use crate::cli::{Args, Target};
use crate::plan::{Plan, Selection};
use crate::results::{Record, Results, Status};

/// How many ids a list of added or missing cases shows.
const MOST_LISTED: usize = 20;

pub(crate) enum Other {
    Build(Against),
    Run(StoredRun),
}

impl Other {
    pub(crate) fn open(
        args: &Args,
        target: &Target,
        plan: &Plan,
        results: &mut Results,
    ) -> Result<Option<Self>> {
        let (name, other) = match (&args.against, &args.baseline) {
            (Some(build), _) => {
                (build.clone(), Self::Build(Against::new(build, args, target, plan)?))
            }
            (_, Some(name)) => {
                let stored = StoredRun::new(
                    target.store().load_baseline(name)?,
                    results,
                    args.change_threshold(),
                );
                (format!("baseline {name}"), Self::Run(stored))
            }
            _ => return Ok(None),
        };
        results.compared_with = Some(name);
        Ok(Some(other))
    }

    /// Gives each timed record its `change`, or a note that says why it has none.
    pub(crate) fn compare(&self, records: &mut [Record]) {
        for record in records.iter_mut().filter(|record| record.time_ns.is_some()) {
            let change = match self {
                Self::Build(build) => build.change(record),
                Self::Run(run) => run.change(record),
            };
            record.change = change.unwrap_or_else(|why| {
                record.notes.push(format!("not compared: {}", why.reason));
                None
            });
        }
    }

    /// Lists the cases that only one side has.
    pub(crate) fn differences(&self, results: &Results, selection: &Selection) -> String {
        let (all, selected): (HashSet<&str>, Vec<&str>) = match self {
            Self::Build(build) => (build.ids().collect(), build.ids().collect()),
            Self::Run(run) => (
                run.records().map(|record| &record.id[..]).collect(),
                run.selected(selection).collect(),
            ),
        };
        let ours: HashSet<&str> = results.cases.iter().map(|record| &record.id[..]).collect();
        let ran = results.cases.iter().filter(|record| record.status != Status::Skipped);
        let added: Vec<&str> =
            ran.map(|record| &record.id[..]).filter(|id| !all.contains(id)).collect();
        let missing: Vec<&str> = selected.into_iter().filter(|id| !ours.contains(id)).collect();
        let list = |(label, ids): (&str, Vec<&str>)| {
            let more = (ids.len() > MOST_LISTED)
                .then(|| format!("  and {} more\n", ids.len() - MOST_LISTED));
            let lines = ids.iter().take(MOST_LISTED).map(|id| format!("  {id}\n")).chain(more);
            format!("{} {label}:\n{}", ids.len(), String::from_iter(lines))
        };
        [("added", added), ("missing", missing)]
            .into_iter()
            .filter(|(_, ids)| !ids.is_empty())
            .map(list)
            .collect()
    }
}
