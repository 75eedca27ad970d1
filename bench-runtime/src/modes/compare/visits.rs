//! The best time of each case, for comparisons with stored runs.
//!
//! A case's least time moves little between runs, unless all its samples fall into one of a shared machine's
//! slow spells. So the cases get two short visits before the run proper, which are seconds apart.

use std::collections::HashMap;

use crate::base::Attempt;
use crate::contender::WorkerSubject;
use crate::ipc::{Child, start_worker, this_program};
use crate::measure::{Budget, measure, wall_clock};
use crate::plan::{Case, Options};
use crate::results::Record;

const PASSES: usize = 2;
/// However few the cases, a pass gets this many times `--max-time`, to outlast a slow spell.
const LEAST_BUDGETS: f64 = 6.0;
/// A case with a step of this many times `--max-time` is not worth visiting, and may be hanging.
const TIMEOUT_BUDGETS: f64 = 30.0;

/// The least nanoseconds seen so far, by id.
#[derive(Default)]
pub(crate) struct Visits(HashMap<String, f64>);

impl Visits {
    /// A case that fails is left out. The run proper says why.
    pub(crate) fn make(
        mut cases: Vec<&Case>,
        options: &Options,
        mut show: impl FnMut(&str),
    ) -> Self {
        let timeout = options.timeout.min(TIMEOUT_BUDGETS * options.max_time);
        let options = Options { timeout, ..options.for_single_cases() };
        let share = (LEAST_BUDGETS / cases.len() as f64).max(0.5);
        // Never stop early. We want the least time, and a longer run is likelier to find the machine idle.
        let ns = share * options.budget().ns;
        let budget = Budget { ns, stops_early: false, ..options.budget() };
        let mut visits = Self::default();
        for _ in 0..PASSES {
            let mut worker = None;
            cases.retain(|case| {
                show(&case.id);
                let Ok(ns) = visit(&mut worker, &case.id, &options, budget) else { return false };
                let best = visits.0.entry(case.id.clone()).or_insert(ns);
                *best = best.min(ns);
                true
            });
        }
        visits
    }

    pub(crate) fn add_to(&self, records: &mut [Record]) {
        for record in records {
            let both = record.time_ns.zip(self.0.get(&record.id));
            record.best_ns = both.map(|(time, visited)| visited.min(time.min));
        }
    }
}

/// After an error the worker is gone, as it may be broken.
fn visit(worker: &mut Option<Child>, id: &str, options: &Options, budget: Budget) -> Attempt<f64> {
    let child = worker.take().map_or_else(|| start_worker(&this_program()?, options), Ok)?;
    let mut open = WorkerSubject::open(child, id)?;
    let series = measure(&mut [&mut open], budget, &wall_clock).remove(0)?;
    *worker = Some(open.close()?);
    Ok(series.time().min)
}
