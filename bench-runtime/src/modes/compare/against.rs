//! `--against`: alternating samples between two builds.
//!
//! A process has a lasting bias of its own, from where its code and data land. So both builds are
//! restarted many times, each restart gives one ratio, and the interval comes from those.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::{answer, revision};
use crate::base::{Attempt, Context, Result, ensure};
use crate::cli::{Args, Target};
use crate::contender::WorkerSubject;
use crate::ipc::{Reply, Request, start_worker, this_program};
use crate::measure::{Budget, Interval, Ratio, Series, measure, wall_clock};
use crate::plan::{Options, Plan, Selection};
use crate::results::{Comparison, OutputChange, Record, Verdict};

/// The time for a case's comparison, as a multiple of `--max-time`.
const BUDGETS: f64 = 6.5;
/// The restarts that a quick case's time is divided among.
const PLANNED_RESTARTS: f64 = 40.0;
const FEWEST_RESTARTS: usize = 5;
const FEWEST_RESTARTS_TO_STOP_EARLY: usize = 16;

pub(crate) struct Against {
    theirs: PathBuf,
    ours: PathBuf,
    /// The cases that the other build has for this selection.
    ids: IndexSet<String>,
    /// For a case that the other build knows without its `dtype`, the id that it has there.
    other_ids: HashMap<String, String>,
    options: Options,
}

impl Against {
    pub(super) fn new(other: &str, args: &Args, target: &Target, plan: &Plan) -> Result<Self> {
        let theirs = match Path::new(other).is_file() {
            true => std::path::absolute(other).context(other)?,
            false => revision::build(other, target).context(format_args!("--against {other}"))?,
        };
        let threshold = args.change_threshold();
        let options = Options { threshold, ..args.options().for_single_cases() };
        let mut worker = start_worker(&theirs, &options)?;
        let mut list = |selection| match worker.ask(&Request::List { selection }) {
            Ok(Reply::Ids { ids }) => ids,
            _ => Vec::new(),
        };
        let mut ids = IndexSet::from_iter(list(args.selection.clone()));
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
        Ok(Self { theirs, ours: this_program()?, ids, other_ids, options })
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &str> {
        self.ids.iter().map(String::as_str)
    }

    pub(super) fn change(&self, record: &Record) -> Attempt<Option<Comparison>> {
        if !self.ids.contains(&record.id) {
            return Ok(None);
        }
        let (start, total_ns) = (wall_clock(), BUDGETS * self.options.budget().ns);
        let mut ratios = Vec::new();
        loop {
            let budget = Budget { ns: total_ns / PLANNED_RESTARTS / 2.0, ..self.options.budget() };
            ratios.push(self.restart(&record.id, ratios.len() % 2 == 1, budget)?);
            let (count, spent) = (ratios.len(), wall_clock() - start);
            let comparison = across(&ratios).comparison(self.options.threshold);
            let is_spent = count >= FEWEST_RESTARTS && spent + spent / count as f64 > total_ns;
            let may_stop = count >= FEWEST_RESTARTS_TO_STOP_EARLY && count % 8 == 0;
            if is_spent || (may_stop && comparison.verdict != Verdict::Unclear) {
                return Ok(Some(comparison));
            }
        }
    }

    /// How our answer differs from theirs, if both give one.
    pub(super) fn output_change(&self, record: &Record) -> Attempt<Option<OutputChange>> {
        // Under another id, the other build draws other values.
        if self.other_ids.contains_key(&record.id) {
            return Ok(None);
        }
        let (_root, folder) = answer::dump(&self.theirs, &record.id, &self.options)?;
        let request = Request::Compare { id: record.id.clone(), folder };
        match start_worker(&self.ours, &self.options)?.ask(&request)? {
            Reply::Compared { change } => Ok(change),
            other => Err(other.into_failure()),
        }
    }

    /// Our time over theirs, in one fresh pair of processes.
    fn restart(&self, id: &str, ours_first: bool, budget: Budget) -> Attempt<Ratio> {
        let other_id = self.other_ids.get(id).map_or(id, String::as_str);
        let mut sides =
            [(&self.theirs, other_id, "the other build"), (&self.ours, id, "this build")];
        if ours_first {
            sides.reverse();
        }
        let [first, second] = sides.map(|(program, id, name)| {
            let worker = start_worker(program, &self.options);
            worker.and_then(|worker| WorkerSubject::open(worker, id)).map_err(|it| it.context(name))
        });
        let [mut first, mut second] = [first?, second?];
        let have_same_inputs = first.inputs_identity == second.inputs_identity;
        ensure!(have_same_inputs, "the other build has different inputs");
        let series = measure(&mut [&mut first, &mut second], budget, &wall_clock).into_iter();
        let series = series.zip(sides).map(|(it, (.., name))| it.map_err(|why| why.context(name)));
        let series: Vec<Series> = series.collect::<Result<_, _>>()?;
        Ok(if ours_first { series[0].over(&series[1]) } else { series[1].over(&series[0]) })
    }
}

fn across(restarts: &[Ratio]) -> Ratio {
    let of_median = |of: fn(&Ratio) -> Interval| {
        Interval::of_median(&Vec::from_iter(restarts.iter().map(|ratio| of(ratio).estimate)))
    };
    Ratio { steady: of_median(|ratio| ratio.steady), brisk: of_median(|ratio| ratio.brisk) }
}
