//! What a run is compared with: another build, or a stored run.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::against::Against;
use super::stored::StoredRun;
use crate::base::{Result, join};
use crate::cli::{Args, Target};
use crate::plan::{Plan, Selection};
use crate::program::Placements;
use crate::results::{Record, Results, Status, Verdict};

/// How many ids a list of added or missing cases shows.
const MOST_LISTED: usize = 20;

pub(crate) enum Other {
    Build(Box<Against>),
    Run(StoredRun),
}

impl Other {
    /// For `--against`. `ours` is this program.
    pub(crate) fn build(
        name: &str,
        ours: Rc<Placements>,
        args: &Args,
        target: &Target,
        plan: &Plan,
        results: &mut Results,
    ) -> Result<Self> {
        results.compared_with = Some(name.to_owned());
        Ok(Self::Build(Box::new(Against::new(name, ours, args, target, plan)?)))
    }

    /// For `--baseline`, if that is given.
    pub(crate) fn stored(
        args: &Args,
        target: &Target,
        plan: &Plan,
        results: &mut Results,
    ) -> Result<Option<Self>> {
        let Some(name) = &args.baseline else { return Ok(None) };
        results.compared_with = Some(format!("baseline {name}"));
        let mut stored = target.store().load_baseline(name)?;
        // A case that has since joined the group of its element type is stored without its `dtype`.
        let ids = HashMap::<_, _>::from_iter(
            plan.cases().filter_map(|it| Some((it.id_without_dtype()?, &it.id))),
        );
        let known = HashSet::<_>::from_iter(stored.cases.iter().map(|record| record.id.clone()));
        for record in &mut stored.cases {
            if let Some(&id) = ids.get(&record.id[..]).filter(|id| !known.contains(**id)) {
                record.id.clone_from(id);
            }
        }
        Ok(Some(Self::Run(StoredRun::new(stored, results, args.change_threshold()))))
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
            let is_compared = record.change.is_some();
            record.change.take_if(|it| record.impossible && it.verdict == Verdict::Faster);
            if let (Self::Build(build), true) = (self, is_compared) {
                record.output_change = build.output_change(record).unwrap_or_else(|why| {
                    record.notes.push(format!("the outputs were not compared: {}", why.reason));
                    None
                });
            }
        }
    }

    /// Lists the cases that only one side has.
    pub(crate) fn differences(&self, results: &Results, selection: &Selection) -> String {
        let (all, selected): (HashSet<&str>, Vec<&str>) = match self {
            Self::Build(build) => (build.ids().collect(), build.ids().collect()),
            Self::Run(run) => (run.ids().collect(), run.selected(selection).collect()),
        };
        let ours: HashSet<&str> = results.cases.iter().map(|record| &record.id[..]).collect();
        let ran = results.cases.iter().filter(|record| record.status != Status::Skipped);
        let added = ran.map(|record| &record.id[..]).filter(|id| !all.contains(id));
        let missing = selected.into_iter().filter(|id| !ours.contains(id));
        listed("added", added.collect()) + &listed("missing", missing.collect())
    }
}

fn listed(label: &str, ids: Vec<&str>) -> String {
    let lines = join(ids.iter().take(MOST_LISTED), "\n  ");
    match ids.len() {
        0 => String::new(),
        count @ ..=MOST_LISTED => format!("{count} {label}:\n  {lines}\n"),
        count => format!("{count} {label}:\n  {lines}\n  and {} more\n", count - MOST_LISTED),
    }
}
