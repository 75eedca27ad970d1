//! `--against`: alternating samples between two builds.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::rc::Rc;

use indexmap::IndexSet;

use super::{answer, revision};
use crate::base::{Attempt, Context, Result, ensure};
use crate::cli::{Args, Target};
use crate::ipc::{Reply, Request, start_worker};
use crate::plan::{Options, Plan, Selection};
use crate::program::Placements;
use crate::results::{CodePlacement, Comparison, OutputChange, Record, Verdict};
use crate::run::{Restarts, Side, mark_as_linked};

pub(crate) struct Against {
    theirs: Placements,
    ours: Rc<Placements>,
    /// Keeps another run from replacing a revision's build and its sources.
    _lock: Option<File>,
    /// The cases that the other build has for this selection.
    ids: IndexSet<String>,
    /// For a case that the other build knows without its `dtype`, the id that it has there.
    other_ids: HashMap<String, String>,
    options: Options,
}

impl Against {
    pub(super) fn new(
        other: &str,
        ours: Rc<Placements>,
        args: &Args,
        target: &Target,
        plan: &Plan,
    ) -> Result<Self> {
        let (theirs, lock) = if Path::new(other).is_file() {
            (std::path::absolute(other).context(other)?, None)
        } else {
            let built = revision::build(other, target, &args.output_paths())
                .context(format_args!("--against {other}"))?;
            let _ = built.variables;
            (built.program, Some(built.lock))
        };
        let threshold = args.change_threshold();
        let options = Options { threshold, ..args.options().for_single_cases() };
        let mut worker = start_worker(&theirs, &options)?;
        let mut list = |selection| match worker.ask(&Request::List { selection }) {
            Ok(Reply::Ids { ids }) => ids,
            _ => Vec::new(),
        };
        let listed = args.selection.workload.is_none().then(|| list(args.selection.clone()));
        let mut ids = IndexSet::from_iter(listed.unwrap_or_default());
        // A case that has only moved to another tag or list can still be built from its id.
        for id in plan.cases().map(|case| &case.id) {
            let exact = Some(vec![id.clone()]);
            let selection = Selection { exact, seed: options.seed, ..Selection::default() };
            if !ids.contains(id) && list(selection).contains(id) {
                ids.insert(id.clone());
            }
        }
        let mut other_ids = HashMap::new();
        for case in plan.cases() {
            if let Some(other) = case.id_without_dtype().filter(|other| ids.shift_remove(*other)) {
                ids.insert(case.id.clone());
                other_ids.insert(case.id.clone(), other.to_owned());
            }
        }
        ensure!(!worker.is_dead(), "{} died while it listed its cases", theirs.display());
        Ok(Self { theirs: Placements::of(theirs), ours, _lock: lock, ids, other_ids, options })
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &str> {
        self.ids.iter().map(String::as_str)
    }

    pub(super) fn change(&self, record: &mut Record) -> Attempt<Option<Comparison>> {
        if !self.ids.contains(&record.id) {
            return Ok(None);
        }
        let other_id = self.other_ids.get(&record.id).unwrap_or(&record.id);
        let ours = Side { program: &self.ours, id: &record.id, name: "this build" };
        let theirs = Side { program: &self.theirs, id: other_id, name: "the other build" };
        let restarts = Restarts::new(ours, theirs, &[record], &self.options);
        let (mut change, failure) = restarts.compare(record.device == "cpu")?;
        if change.placement.is_some() && restarts.have_same_code() {
            change = of_same_code(change);
        }
        record.notes.extend(failure.and_then(|it| mark_as_linked(&mut change, &it.reason)));
        if change.placement == Some(CodePlacement::SameCode)
            && matches!(change.verdict, Verdict::Faster | Verdict::Slower)
        {
            record.note("its machine code is unchanged, so look at its data, its environment and its shared libraries".to_owned());
        }
        Ok(Some(change))
    }

    /// How our answer differs from theirs, if both give one.
    pub(super) fn output_change(&self, record: &Record) -> Attempt<Option<OutputChange>> {
        // Under another id, the other build draws other values.
        if self.other_ids.contains_key(&record.id) {
            return Ok(None);
        }
        let (_root, folder) = answer::dump(&self.theirs.original, &record.id, &self.options)?;
        let request = Request::Compare { id: record.id.clone(), folder };
        match start_worker(&self.ours.original, &self.options)?.ask(&request)? {
            Reply::Compared { change } => Ok(change),
            other => Err(other.into_failure()),
        }
    }
}

/// Code that has not changed is `same`, unless its time shows a difference.
fn of_same_code(change: Comparison) -> Comparison {
    let shows_none = change.low <= 1.0 && 1.0 <= change.high;
    let verdict = if change.verdict == Verdict::Unclear && shows_none {
        Verdict::Same
    } else {
        change.verdict
    };
    Comparison { verdict, placement: Some(CodePlacement::SameCode), ..change }
}
