//! `--against`: alternating samples between two builds.
//!
//! A process has a lasting bias of its own, from where its code and data land. So both builds are
//! restarted many times, each restart gives one ratio, and the interval comes from those.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::revision;
use crate::base::{Context, Failure, Result, ensure};
use crate::cli::{Args, Target};
use crate::contender::WorkerSubject;
use crate::ipc::{Reply, Request, start_worker, this_program};
use crate::measure::{Budget, Interval, Ratio, Series, measure, wall_clock};
use crate::plan::{Options, Plan, Selection};
use crate::results::{Comparison, Record, Verdict};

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
    options: Options,
}

impl Against {
    pub(super) fn new(other: &str, args: &Args, target: &Target, plan: &Plan) -> Result<Self> {
        let theirs = match Path::new(other).is_file() {
            true => std::path::absolute(other).context(other)?,
            false => revision::build(other, target).context(format_args!("--against {other}"))?,
        };
        let options =
            Options { threshold: args.change_threshold(), ..args.options().for_single_cases() };
        let mut worker = start_worker(&theirs, &options)?;
        let mut list = |selection| match worker.ask(&Request::List { selection })? {
            Reply::Ids { ids } => Ok(ids),
            refusal => Err(refusal.into_failure()),
        };
        let mut ids: IndexSet<String> =
            list(args.selection.clone()).unwrap_or_default().into_iter().collect();
        // A case that has only moved to another tag or list can still be built from its id.
        for id in plan.cases().map(|case| &case.id) {
            let exact = Selection {
                exact: Some(vec![id.clone()]),
                seed: options.seed,
                ..Selection::default()
            };
            if !ids.contains(id) {
                ids.extend(list(exact).unwrap_or_default().into_iter().filter(|found| found == id));
            }
        }
        ensure!(!worker.is_dead(), "{} died while it listed its cases", theirs.display());
        Ok(Self { theirs, ours: this_program()?, ids, options })
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &str> {
        self.ids.iter().map(String::as_str)
    }

    pub(super) fn change(&self, record: &Record) -> Result<Option<Comparison>, Failure> {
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
            if is_spent
                || (count >= FEWEST_RESTARTS_TO_STOP_EARLY
                    && count % 8 == 0
                    && comparison.verdict != Verdict::Unclear)
            {
                return Ok(Some(comparison));
            }
        }
    }

    /// Our time over theirs, in one fresh pair of processes.
    fn restart(&self, id: &str, ours_first: bool, budget: Budget) -> Result<Ratio, Failure> {
        let mut sides = [(&self.theirs, "the other build"), (&self.ours, "this build")];
        if ours_first {
            sides.reverse();
        }
        let [first, second] = sides.map(|(program, name)| {
            let worker = start_worker(program, &self.options);
            worker.and_then(|worker| WorkerSubject::open(worker, id)).map_err(|it| it.context(name))
        });
        let [mut first, mut second] = [first?, second?];
        ensure!(
            first.inputs_identity == second.inputs_identity,
            "the other build has different inputs"
        );
        let series = measure(&mut [&mut first, &mut second], budget, &wall_clock).into_iter();
        let series =
            series.zip(sides).map(|(series, (_, name))| series.map_err(|it| it.context(name)));
        let series: Vec<Series> = series.collect::<Result<_, _>>()?;
        Ok(if ours_first { series[0].over(&series[1]) } else { series[1].over(&series[0]) })
    }
}

fn across(restarts: &[Ratio]) -> Ratio {
    let interval = |estimate: fn(&Ratio) -> f64| {
        Interval::of_median(&Vec::from_iter(restarts.iter().map(estimate)))
    };
    Ratio {
        steady: interval(|ratio| ratio.steady.estimate),
        brisk: interval(|ratio| ratio.brisk.estimate),
    }
}
